//! Measurements to take.

use numpy::PyArray1;
use pyo3::prelude::*;

use crate::convert::{OrRaise, array};

#[pyclass(frozen, module = "lepsbai_fast._core")]
pub struct Batch {
    batch: lepsbai_core::Batch,
    arms: usize,
    seed: u64,
}

impl Batch {
    pub fn of(experiment: &lepsbai_core::Experiment, batch: lepsbai_core::Batch) -> Self {
        Self { batch, arms: experiment.features.arms.len(), seed: experiment.setup.seed }
    }
}

#[pymethods]
impl Batch {
    fn id(&self) -> u64 {
        self.batch.id
    }

    fn counts<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        let mut counts = vec![0; self.arms];
        self.batch.requests().iter().for_each(|&(arm, count)| counts[arm] = count as i64);
        array(py, counts)
    }

    fn shares<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray1<f64>>> {
        self.batch.shares().map(|shares| array(py, (0..self.arms).map(|arm| shares.get(arm).copied().unwrap_or(0.0))))
    }

    fn arms<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<i64>>> {
        Ok(PyArray1::from_slice(py, &self.batch.order(self.seed).or_raise()?))
    }

    fn slots<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<i64>>> {
        Ok(array(py, self.batch.slots(&self.batch.order(self.seed).or_raise()?)))
    }
}
