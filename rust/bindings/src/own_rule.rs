//! What a rule that is written in Python is driven with.

use std::sync::{Arc, Mutex};

use lepsbai_core::{Field, from_json};
use numpy::{PyReadonlyArray1, PyReadwriteArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{OrRaise, array};
use crate::report::Report;
use crate::signals::interruptible;
use crate::simulation::{Simulation, study_columns, tracing};

fn field(name: &str) -> PyResult<Field> {
    from_json(&format!("{name:?}")).or_raise()
}

#[pyclass(module = "lepsbai_fast._core")]
pub struct Lockstep(lepsbai_core::Lockstep);

#[pymethods]
impl Lockstep {
    /// With a `span` of runs, `seed` is that of their study.
    #[new]
    fn new(py: Python, simulation: &Simulation, seed: u64, span: Option<(u64, u64)>, trace: usize) -> PyResult<Self> {
        let seeds = span.map_or_else(
            || vec![seed],
            |(start, end)| (start..end).map(|run| lepsbai_core::run_seed(seed, run)).collect(),
        );
        interruptible(py, || lepsbai_core::Lockstep::new(Arc::clone(&simulation.0), seeds.into_iter(), tracing(trace)))
            .map(Self)
    }

    fn left(&self) -> usize {
        self.0.active.len()
    }

    fn active<'py>(&self, py: Python<'py>) -> Bound<'py, numpy::PyArray1<i64>> {
        array(py, self.0.active.iter().map(|&run| run as i64))
    }

    fn write(&mut self, name: &str, mut out: PyReadwriteArrayDyn<f64>) -> PyResult<()> {
        let rows = out.shape()[0];
        self.0.write(field(name)?, out.as_slice_mut()?, rows);
        Ok(())
    }

    fn step(&mut self, pulls: PyReadonlyArray1<i64>) -> PyResult<()> {
        self.0.step(pulls.as_slice()?).or_raise()
    }

    fn report(&mut self) -> PyResult<Option<Report>> {
        self.0.reports().next().map(|report| report.map(Report)).transpose().or_raise()
    }

    fn study<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        study_columns(py, self.0.study().or_raise()?)
    }
}

#[pyclass(frozen, module = "lepsbai_fast._core")]
pub struct OwnAsk(pub Mutex<lepsbai_core::OwnAsk>);

impl OwnAsk {
    pub fn get(&self) -> std::sync::MutexGuard<'_, lepsbai_core::OwnAsk> {
        self.0.lock().expect("the core does not panic")
    }
}

/// The same calls as `Lockstep`, for one run.
#[pymethods]
impl OwnAsk {
    fn left(&self) -> u64 {
        self.get().left.min(1)
    }

    fn mark(&self) -> usize {
        self.get().mark
    }

    fn active<'py>(&self, py: Python<'py>) -> Bound<'py, numpy::PyArray1<i64>> {
        array(py, [0])
    }

    fn write(&self, name: &str, mut out: PyReadwriteArrayDyn<f64>) -> PyResult<()> {
        self.get().write(field(name)?, out.as_slice_mut()?);
        Ok(())
    }

    fn step(&self, pulls: PyReadonlyArray1<i64>) -> PyResult<()> {
        self.get().choose(pulls.as_slice()?[0]).or_raise()
    }
}
