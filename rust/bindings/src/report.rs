//! A report, read field by field as Python asks for them.

use lepsbai_core::Step;
use numpy::{PyArray1, PyArray2, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::array;
use crate::signals::interruptible;

#[pyclass(frozen, module = "lepsbai_fast._core")]
pub struct Report(pub lepsbai_core::Report);

fn intervals(py: Python<'_>, pairs: Vec<(f64, f64)>) -> PyResult<Bound<'_, PyArray2<f64>>> {
    array(py, pairs.iter().copied().flat_map(<[f64; 2]>::from)).reshape([pairs.len(), 2])
}

#[pymethods]
impl Report {
    fn chosen(&self, py: Python) -> PyResult<Vec<usize>> {
        Ok(interruptible(py, || self.0.chosen())?.into_iter().map(|row| row.0).collect())
    }

    fn answer(&self, py: Python) -> PyResult<usize> {
        Ok(interruptible(py, || self.0.answer())?.0)
    }

    fn lifts<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyArray2<f64>>>> {
        interruptible(py, || self.0.lifts())?.map(|lifts| intervals(py, lifts)).transpose()
    }

    fn rival(&self, py: Python) -> PyResult<Option<usize>> {
        Ok(interruptible(py, || self.0.rival())?.map(|row| row.0))
    }

    fn contradicted_by(&self, py: Python) -> PyResult<Option<usize>> {
        Ok(interruptible(py, || self.0.contradiction())?.map(|row| row.0))
    }

    fn samples(&self) -> u64 {
        self.0.samples()
    }

    fn batches(&self) -> u64 {
        self.0.batches
    }

    fn seed(&self) -> u64 {
        self.0.seed
    }

    fn status(&self) -> &'static str {
        self.0.status.text()
    }

    fn test(&self) -> &'static str {
        self.0.test()
    }

    fn evidence(&self) -> Option<f64> {
        self.0.evidence()
    }

    fn certified(&self) -> bool {
        self.0.certified()
    }

    fn correct(&self) -> Option<bool> {
        self.0.correct
    }

    fn note(&self) -> Option<&str> {
        self.0.note.as_deref()
    }

    fn counts<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        array(py, self.0.tallies.iter().map(|tally| tally.count as i64))
    }

    fn estimate<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        Ok(array(py, interruptible(py, || self.0.estimate())?))
    }

    fn means<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        Ok(array(py, interruptible(py, || self.0.means())?))
    }

    fn estimable<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<bool>>> {
        Ok(array(py, interruptible(py, || self.0.estimable())?))
    }

    fn limits<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        intervals(py, interruptible(py, || self.0.limits())?)
    }

    fn gaps<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        intervals(py, interruptible(py, || self.0.gaps(false))?)
    }

    fn relative_gaps<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        intervals(py, interruptible(py, || self.0.gaps(true))?)
    }

    fn contends<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<bool>> {
        array(py, self.0.contends())
    }

    fn assumes_model(&self) -> bool {
        self.0.assumes_model()
    }

    /// The earlier models, the retirements and the additions.
    fn attempts(&self) -> (u64, u64, u64) {
        (self.0.attempts.earlier_models, self.0.attempts.retirements, self.0.attempts.additions)
    }

    fn certified_eps(&self, py: Python) -> PyResult<f64> {
        interruptible(py, || self.0.certified_eps())
    }

    fn forecast(&self, py: Python) -> PyResult<(Option<u64>, Option<u64>)> {
        interruptible(py, || self.0.forecast())
    }

    /// The fields of `Trace`.
    fn trace<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        let Some(steps) = &self.0.trace else { return Ok(None) };
        let columns = PyDict::new(py);
        let whole = |column: fn(&Step) -> i64| array(py, steps.iter().map(column));
        columns.set_item("samples", whole(|step| step.samples as i64))?;
        columns.set_item("answer", whole(|step| step.answer.0 as i64))?;
        columns.set_item("rival", whole(|step| step.rival.0 as i64))?;
        columns.set_item("evidence", array(py, steps.iter().map(|step| step.evidence)))?;
        columns.set_item("boundary", array(py, steps.iter().map(|step| step.boundary)))?;
        let details = PyDict::new(py);
        for (slot, (name, first)) in steps.iter().take(1).flat_map(|step| step.details.iter().enumerate()) {
            let rows = array(py, steps.iter().flat_map(|step| step.details[slot].1.iter().copied()));
            details.set_item(name, rows.reshape([steps.len(), first.len()])?)?;
        }
        let samples = steps.iter().enumerate().flat_map(|(at, step)| step.batch.iter().map(move |sample| (at, sample)));
        let rows = array(
            py,
            samples.flat_map(|(at, it)| [at as f64, it.arm as f64, it.tally.size(), it.tally.mean, it.tally.spread]),
        );
        if !details.is_empty() {
            details.set_item("measurements", rows.reshape([rows.len() / 5, 5])?)?;
        }
        columns.set_item("details", details)?;
        Ok(Some(columns))
    }
}
