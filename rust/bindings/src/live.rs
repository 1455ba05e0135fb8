//! Live experiments. One lock guards each, and is only ever taken without the GIL.

use std::cell::Cell;
use std::sync::{Arc, Mutex, MutexGuard};

use lepsbai_core::Result;
use lepsbai_core::from_json;
use lepsbai_core::{Setup, Totals};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::convert::{OrRaise, Table, array, features};
use crate::report::Report;
use crate::signals::interruptible;

type Indexes<'py> = PyReadonlyArray1<'py, i64>;
type Values<'py> = PyReadonlyArray1<'py, f64>;

#[pyclass(frozen, module = "lepsbai_fast._core")]
pub struct Batch {
    batch: lepsbai_core::Batch,
    arms: usize,
    seed: u64,
}

#[pymethods]
impl Batch {
    fn id(&self) -> u64 {
        self.batch.id
    }

    fn counts<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        let mut counts = vec![0; self.arms];
        self.batch.requests.iter().for_each(|&(arm, count)| counts[arm] = count as i64);
        array(py, counts)
    }

    fn arms<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<i64>>> {
        Ok(PyArray1::from_slice(py, &self.batch.order(self.seed).or_raise()?))
    }
}

fn batch(experiment: &lepsbai_core::Experiment, batch: lepsbai_core::Batch) -> Batch {
    Batch { batch, arms: experiment.setup.features.arms.len(), seed: experiment.setup.seed }
}

#[pyclass(frozen, module = "lepsbai_fast._core")]
pub struct Experiment(Mutex<lepsbai_core::Experiment>);

thread_local! {
    /// The address of the experiment that this thread has locked, or 0.
    static HELD: Cell<usize> = const { Cell::new(0) };
}

impl Experiment {
    /// A signal handler runs inside a long call, on its thread, and would wait for that call's lock for ever.
    fn check_free(&self) -> PyResult<()> {
        match HELD.get() == std::ptr::from_ref(self).addr() {
            true => Err(PyRuntimeError::new_err(
                "the experiment is inside the call that this signal interrupted; raise in the handler, and use it after",
            )),
            false => Ok(()),
        }
    }

    /// A change is never interrupted, so that none is half applied.
    fn with<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut lepsbai_core::Experiment) -> Result<T> + Send,
    ) -> PyResult<T> {
        self.check_free()?;
        py.detach(|| work(&mut self.lock())).or_raise()
    }

    fn with_signals<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut lepsbai_core::Experiment) -> Result<T> + Send,
    ) -> PyResult<T> {
        self.check_free()?;
        let outer = HELD.replace(std::ptr::from_ref(self).addr());
        let result = interruptible(py, || work(&mut self.lock()));
        HELD.set(outer);
        result
    }

    fn lock(&self) -> MutexGuard<'_, lepsbai_core::Experiment> {
        self.0.lock().expect("the core does not panic")
    }

    fn build(py: Python, make: impl FnOnce() -> Result<lepsbai_core::Experiment> + Send) -> PyResult<Self> {
        interruptible(py, make).map(|experiment| Self(Mutex::new(experiment)))
    }
}

#[pymethods]
impl Experiment {
    #[new]
    fn new(
        py: Python,
        arms: &Table,
        answers: Option<&Table>,
        settings: &str,
        model_check: bool,
        seed: u64,
        notes: String,
    ) -> PyResult<Self> {
        let (features, settings) = (features(arms, answers), from_json(settings).or_raise()?);
        Self::build(py, || {
            lepsbai_core::Experiment::new(Setup { features, settings, model_check, seed, earlier_models: 0, notes })
        })
    }

    #[staticmethod]
    fn from_json(py: Python, text: &[u8]) -> PyResult<Self> {
        Self::build(py, || lepsbai_core::Experiment::from_json(text))
    }

    fn to_json(&self, py: Python) -> PyResult<String> {
        self.with(py, |experiment| experiment.to_json())
    }

    fn with_model(
        &self,
        py: Python,
        arms: &Table,
        answers: Option<&Table>,
        noise: Option<&str>,
        notes: String,
    ) -> PyResult<Self> {
        let (features, noise) = (features(arms, answers), noise.map(from_json).transpose().or_raise()?);
        self.with_signals(py, |experiment| experiment.with_model(features, noise, notes))
            .map(|new| Self(Mutex::new(new)))
    }

    /// The arms, the answers, the notes, ε, δ, whether ε is multiplicative, and the number of earlier models.
    fn setup<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let Setup { features, settings, notes, earlier_models, .. } =
            self.with(py, |experiment| Ok(experiment.setup.clone()))?;
        let multiplicative = settings.optimality == lepsbai_core::Optimality::Multiplicative;
        let tables = (Table(Arc::clone(&features.arms)), features.answers.map(Table));
        Ok((tables.0, tables.1, notes, settings.eps, settings.delta, multiplicative, earlier_models)
            .into_pyobject(py)?
            .into_any())
    }

    fn status(&self, py: Python) -> PyResult<&'static str> {
        self.with(py, |experiment| Ok(experiment.status().text()))
    }

    fn check_can_end(&self, py: Python) -> PyResult<()> {
        self.with(py, |experiment| experiment.check_can_end())
    }

    fn report(&self, py: Python, trace: bool) -> PyResult<Report> {
        self.with(py, |experiment| Ok(Report(experiment.report(trace))))
    }

    fn pending(&self, py: Python) -> PyResult<Vec<Batch>> {
        self.with(py, |experiment| Ok(experiment.pending().into_iter().map(|open| batch(experiment, open)).collect()))
    }

    fn ask(&self, py: Python, size: Option<u64>) -> PyResult<Batch> {
        self.with_signals(py, |experiment| experiment.ask(size).map(|asked| batch(experiment, asked)))
    }

    fn tell(&self, py: Python, arms: Indexes, values: Values, batch: Option<u64>) -> PyResult<()> {
        let (arms, values) = (arms.as_array().to_vec(), values.as_array().to_vec());
        self.with(py, |experiment| experiment.tell(&arms, &values, batch))
    }

    fn tell_totals(
        &self,
        py: Python,
        counts: Indexes,
        sums: Values,
        squares: Option<Values>,
        batch: Option<u64>,
    ) -> PyResult<()> {
        let sums_of_squares = squares.map(|squares| squares.as_array().to_vec());
        let totals = Totals { counts: counts.as_array().to_vec(), sums: sums.as_array().to_vec(), sums_of_squares };
        self.with(py, |experiment| experiment.tell_totals(totals, batch))
    }

    fn drop(&self, py: Python, arms: Indexes, batch: Option<u64>) -> PyResult<()> {
        let arms = arms.as_array().to_vec();
        self.with(py, |experiment| experiment.drop_arms(&arms, batch))
    }

    fn add_batch(&self, py: Python, arms: Indexes, values: Values, fixed_design: bool) -> PyResult<()> {
        let (arms, values) = (arms.as_array().to_vec(), values.as_array().to_vec());
        self.with(py, |experiment| experiment.add_batch(&arms, &values, fixed_design))
    }

    fn extend(&self, py: Python, max_samples: Option<u64>) -> PyResult<()> {
        self.with(py, |experiment| experiment.extend(max_samples))
    }
}
