//! Arrays and errors, across the boundary. Arrays are copied, so that the GIL can be released.

use std::sync::Arc;

use lepsbai_core::Features;
use lepsbai_core::{Error, Result};
use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| match error {
            Error::Invalid(message) => PyValueError::new_err(message.into_string()),
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        })
    }
}

pub fn array<T: numpy::Element>(py: Python<'_>, values: impl IntoIterator<Item = T>) -> Bound<'_, PyArray1<T>> {
    PyArray1::from_iter(py, values)
}

#[pyclass(frozen, module = "lepsbai_fast._core")]
pub struct Table(pub Arc<lepsbai_core::Table>);

#[pymethods]
impl Table {
    #[new]
    fn new(values: PyReadonlyArray2<f64>, names: Option<Vec<String>>) -> Self {
        Self(Arc::new(lepsbai_core::Table {
            columns: values.shape()[1],
            values: values.as_array().iter().copied().collect(),
            names,
        }))
    }

    /// Rows that each have a mean of their own.
    #[staticmethod]
    fn identity(names: Vec<String>) -> Self {
        Self(Arc::new(lepsbai_core::Table { columns: names.len(), values: Vec::new(), names: Some(names) }))
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    /// It has no columns if it is the identity.
    #[getter]
    fn values<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        PyArray1::from_slice(py, &self.0.values).reshape([self.0.len(), self.0.values.len() / self.0.len().max(1)])
    }

    #[getter]
    fn names(&self) -> Option<Vec<String>> {
        self.0.names.clone()
    }
}

pub fn features(arms: &Table, answers: Option<&Table>) -> Features {
    Features { arms: Arc::clone(&arms.0), answers: answers.map(|answers| Arc::clone(&answers.0)) }
}
