//! Instances, runs and studies.

use std::sync::Arc;

use lepsbai_core::{RunSummary, Tracing};
use lepsbai_core::{Runs, from_json};
use numpy::{PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{OrRaise, Table, array, features};
use crate::report::Report;
use crate::signals::interruptible;

#[pyclass(frozen, module = "lepsbai_fast._core")]
pub struct Instance(Arc<lepsbai_core::Instance>);

#[pymethods]
impl Instance {
    #[new]
    fn new(arms: &Table, answers: Option<&Table>, mu: PyReadonlyArray1<f64>, draws: &str) -> PyResult<Self> {
        let instance =
            lepsbai_core::Instance::new(features(arms, answers), mu.as_array().to_vec(), from_json(draws).or_raise()?);
        Ok(Self(Arc::new(instance.or_raise()?)))
    }

    #[staticmethod]
    fn of_table(arms: &Table, mu: PyReadonlyArray1<f64>, noise: &str, scores: PyReadonlyArray2<f64>) -> PyResult<Self> {
        let (mu, scores) = (mu.as_array().to_vec(), scores.as_array().iter().copied().collect());
        let instance =
            lepsbai_core::Instance::of_table(features(arms, None), mu, &from_json(noise).or_raise()?, scores);
        Ok(Self(Arc::new(instance.or_raise()?)))
    }
}

#[pyclass(frozen, module = "lepsbai_fast._core")]
pub struct Simulation(pub Arc<lepsbai_core::Simulation>);

/// `trace` is 0 for none, 1 for the evidence and 2 for everything.
pub fn tracing(trace: usize) -> Tracing {
    [Tracing::Off, Tracing::Evidence, Tracing::Full][trace.min(2)]
}

#[pymethods]
impl Simulation {
    /// With `to_run`, refuses a run that would never end.
    #[new]
    fn new(py: Python, instance: &Instance, settings: &str, to_run: bool) -> PyResult<Self> {
        interruptible(py, || {
            let simulation = lepsbai_core::Simulation::new(Arc::clone(&instance.0), &from_json(settings)?)?;
            if to_run {
                simulation.check_ends()?;
            }
            Ok(Self(Arc::new(simulation)))
        })
    }

    fn run(&self, py: Python, seed: u64, trace: usize) -> PyResult<Report> {
        interruptible(py, || self.0.run(seed, tracing(trace))).map(Report)
    }

    fn is_proved(&self) -> bool {
        self.0.is_proved()
    }

    fn characteristic_time<'py>(&self, py: Python<'py>, tolerance: f64) -> PyResult<Bound<'py, PyAny>> {
        let time = interruptible(py, || self.0.characteristic_time(tolerance))?;
        Ok((time.value, time.lower, array(py, time.weights), time.answer, time.greedy_value)
            .into_pyobject(py)?
            .into_any())
    }
}

#[pyfunction]
pub fn check_study(runs: u64, arms: usize) -> PyResult<()> {
    lepsbai_core::check_size(runs, arms).or_raise()
}

/// `span` is (first run, end, runs for each instance, seed); the instances begin with that of the first run.
/// `watch` is called now and then with the runs done.
#[pyfunction]
pub fn study<'py>(
    py: Python<'py>,
    instances: Vec<Py<Instance>>,
    settings: &str,
    span: (u64, u64, u64, u64),
    threads: Option<usize>,
    watch: Option<Py<PyAny>>,
) -> PyResult<Bound<'py, PyDict>> {
    let instances: Vec<_> = instances.iter().map(|instance| Arc::clone(&instance.get().0)).collect();
    let settings = from_json(settings).or_raise()?;
    let mut raised = None;
    let look = |done: u64| {
        let tell = |py: Python| {
            py.check_signals().and_then(|()| watch.as_ref().map(|watch| watch.call1(py, (done,))).transpose())
        };
        raised = Python::try_attach(|py| tell(py).err()).flatten();
        raised.is_none()
    };
    let runs = Runs { indexes: span.0..span.1, runs_each: span.2, seed: span.3 };
    let study = py.detach(|| lepsbai_core::study(&instances, &settings, runs, threads, look));
    study_columns(py, raised.map_or_else(|| study.or_raise(), Err)?)
}

pub fn study_columns(py: Python<'_>, study: lepsbai_core::Study) -> PyResult<Bound<'_, PyDict>> {
    let columns = PyDict::new(py);
    let whole = |column: fn(&RunSummary) -> i64| array(py, study.rows.iter().map(column));
    let flags = |column: fn(&RunSummary) -> bool| array(py, study.rows.iter().map(column));
    columns.set_item("samples", whole(|row| row.samples as i64))?;
    columns.set_item("batches", whole(|row| row.batches as i64))?;
    columns.set_item("answers", whole(|row| row.answer as i64))?;
    columns.set_item("correct", flags(|row| row.correct))?;
    columns.set_item("stopped", flags(|row| row.stopped))?;
    columns.set_item("certified", flags(|row| row.certified))?;
    columns.set_item("shortfalls", array(py, study.rows.iter().map(|row| row.shortfall)))?;
    columns.set_item("seeds", array(py, study.rows.iter().map(|row| row.seed)))?;
    let counts = array(py, study.counts.into_iter().map(|count| count as i64));
    columns.set_item("counts", counts.reshape([study.rows.len(), study.arms])?)?;
    Ok(columns)
}
