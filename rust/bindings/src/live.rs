//! Live experiments. One lock guards each, and is only ever taken without the GIL.

use std::cell::Cell;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use lepsbai_core::{
    Error, Experiment as Core, Measurement, NoiseConfig, Progress, Result, Row, Setup, Sheet, Totals, from_json,
};
use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::batch::Batch;
use crate::convert::{OrRaise, Table, array, features};
use crate::own_rule::OwnAsk;
use crate::report::Report;
use crate::signals::{interruptible, watching};

type Indexes<'py> = PyReadonlyArray1<'py, i64>;
type Values<'py> = PyReadonlyArray1<'py, f64>;

/// A change that took this long ends with a look for Ctrl-C, which would otherwise be raised after it went in.
const NOTICEABLE: Duration = Duration::from_micros(500);

#[pyclass(frozen, module = "lepsbai_fast._core")]
pub struct Experiment(Mutex<Core>);

thread_local! {
    /// The address of the experiment that this thread has locked, or 0.
    static HELD: Cell<usize> = const { Cell::new(0) };
}

fn listed<T: numpy::Element + Clone>(column: Option<PyReadonlyArray1<T>>) -> Vec<T> {
    column.map_or_else(Vec::new, |column| column.as_array().to_vec())
}

fn sheet(arms: Indexes, values: Option<Values>, batches: Option<Indexes>, slots: Option<Indexes>) -> Sheet {
    Sheet { arms: listed(Some(arms)), values: listed(values), batches: listed(batches), slots: listed(slots) }
}

fn totals(counts: Indexes, sums: Values, squares: Option<Values>) -> Totals {
    Totals {
        counts: listed(Some(counts)),
        sums: listed(Some(sums)),
        sums_of_squares: squares.map(|it| listed(Some(it))),
    }
}

fn noise_of(json: Option<&str>) -> PyResult<Option<NoiseConfig>> {
    json.map(from_json).transpose().or_raise()
}

impl Experiment {
    /// Whatever `work` changes is taken back if a signal's handler raises meanwhile.
    fn with<T: Send>(&self, py: Python, work: impl FnOnce(&mut Core) -> Result<T> + Send) -> PyResult<T> {
        // A signal handler runs inside a long call, on its thread, and would wait for that call's lock for ever.
        let outer = HELD.replace(std::ptr::from_ref(self).addr());
        if outer == HELD.get() {
            let text = "the experiment is inside the call that this signal interrupted; raise in the handler, and use it after";
            return Err(PyRuntimeError::new_err(text));
        }
        let result = watching(py, |is_signalled| {
            let mut experiment = self.0.lock().expect("the core does not panic");
            experiment.mend()?;
            let (mark, start) = (experiment.mark(), Instant::now());
            let result = work(&mut experiment)?;
            if experiment.mark() > mark && start.elapsed() > NOTICEABLE && is_signalled() {
                experiment.undo(mark);
                return Err(Error::Interrupted);
            }
            Ok(result)
        });
        HELD.set(outer);
        result
    }

    fn of(experiment: Core) -> Self {
        Self(Mutex::new(experiment))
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
        interruptible(py, || Core::new(Setup { features, settings, model_check, seed, earlier_models: 0, notes }))
            .map(Self::of)
    }

    #[staticmethod]
    fn from_json(py: Python, text: &[u8]) -> PyResult<Self> {
        interruptible(py, || Core::from_json(text)).map(Self::of)
    }

    /// Refuses if the file that it is to replace, `existing`, has measurements that it lacks.
    fn to_json(&self, py: Python, existing: Option<&[u8]>) -> PyResult<String> {
        self.with(py, |experiment| {
            existing.map_or(Ok(()), |it| experiment.check_supersedes(it)).and_then(|()| experiment.to_json())
        })
    }

    fn with_model(
        &self,
        py: Python,
        arms: &Table,
        answers: Option<&Table>,
        noise: Option<&str>,
        exact_model: Option<bool>,
        notes: String,
    ) -> PyResult<Self> {
        let (features, noise) = (features(arms, answers), noise_of(noise)?);
        self.with(py, |experiment| experiment.with_model(features, noise, exact_model, notes)).map(Self::of)
    }

    fn add_options(
        &self,
        py: Python,
        arms: &Table,
        answers: Option<&Table>,
        noise: Option<&str>,
        notes: String,
    ) -> PyResult<()> {
        let (features, noise) = (features(arms, answers), noise_of(noise)?);
        self.with(py, |experiment| experiment.with_options(features, noise, notes).map(|next| *experiment = next))
    }

    fn retire(&self, py: Python, arm: Option<usize>, answer: Option<usize>) -> PyResult<()> {
        self.with(py, |experiment| experiment.retiring(arm, answer.map(Row)).map(|next| *experiment = next))
    }

    /// The arms, the answers, the notes, and the settings as JSON.
    fn setup(&self, py: Python) -> PyResult<(Table, Option<Table>, String, String)> {
        let (features, notes, settings) =
            self.with(py, |it| Ok((it.features.clone(), it.setup.notes.clone(), it.settings_json())))?;
        Ok((Table(features.arms), features.answers.map(Table), notes, settings))
    }

    fn seed(&self, py: Python) -> PyResult<u64> {
        self.with(py, |experiment| Ok(experiment.setup.seed))
    }

    fn status(&self, py: Python) -> PyResult<&'static str> {
        self.with(py, |experiment| Ok(experiment.status().text()))
    }

    fn check_can_end(&self, py: Python) -> PyResult<()> {
        self.with(py, |experiment| experiment.check_can_end())
    }

    /// With the length of the log.
    fn report(&self, py: Python, trace: bool) -> PyResult<(Report, usize)> {
        self.with(py, |experiment| Ok((Report(experiment.report(trace)?), experiment.mark())))
    }

    /// With its progress, and whether it checks its model.
    fn as_it_was(&self, py: Python, mark: usize) -> PyResult<(Self, Progress, bool)> {
        let (then, progress) = self.with(py, |experiment| experiment.as_it_was(mark))?;
        let is_checked = then.setup.model_check;
        Ok((Self::of(then), progress, is_checked))
    }

    /// `guess` is JSON.
    fn rehearse(&self, py: Python, guess: &str, seed: u64) -> PyResult<Report> {
        self.with(py, |experiment| experiment.rehearse(&from_json(guess)?, seed).map(Report))
    }

    fn pending(&self, py: Python) -> PyResult<Vec<Batch>> {
        self.with(py, |experiment| {
            Ok(experiment.pending().into_iter().map(|open| Batch::of(experiment, open)).collect())
        })
    }

    fn ask(&self, py: Python, size: Option<u64>) -> PyResult<Batch> {
        self.with(py, |experiment| experiment.ask(size).map(|asked| Batch::of(experiment, asked)))
    }

    fn begin_own_ask(&self, py: Python, size: Option<u64>) -> PyResult<Option<OwnAsk>> {
        self.with(py, |experiment| Ok(experiment.begin_own_ask(size)?.map(|ask| OwnAsk(Mutex::new(ask)))))
    }

    fn end_own_ask(&self, py: Python, ask: &OwnAsk) -> PyResult<Batch> {
        self.with(py, |experiment| experiment.end_own_ask(&ask.get()).map(|asked| Batch::of(experiment, asked)))
    }

    fn ask_shares(&self, py: Python, least_share: f64) -> PyResult<Batch> {
        self.with(py, |experiment| experiment.ask_shares(least_share).map(|asked| Batch::of(experiment, asked)))
    }

    fn tell(
        &self,
        py: Python,
        arms: Indexes,
        values: Values,
        batches: Option<Indexes>,
        slots: Option<Indexes>,
        batch: Option<u64>,
    ) -> PyResult<()> {
        let sheet = sheet(arms, Some(values), batches, slots);
        self.with(py, |experiment| experiment.tell(&sheet, batch))
    }

    fn drop(
        &self,
        py: Python,
        arms: Indexes,
        batches: Option<Indexes>,
        slots: Option<Indexes>,
        batch: Option<u64>,
    ) -> PyResult<()> {
        let sheet = sheet(arms, None, batches, slots);
        self.with(py, |experiment| experiment.drop_rows(&sheet, batch))
    }

    fn correct(
        &self,
        py: Python,
        arms: Indexes,
        values: Values,
        batches: Option<Indexes>,
        slots: Option<Indexes>,
    ) -> PyResult<()> {
        let sheet = sheet(arms, Some(values), batches, slots);
        self.with(py, |experiment| experiment.correct(&sheet))
    }

    fn tell_totals(
        &self,
        py: Python,
        counts: Indexes,
        sums: Values,
        squares: Option<Values>,
        batch: Option<u64>,
    ) -> PyResult<()> {
        let totals = totals(counts, sums, squares);
        self.with(py, |experiment| experiment.tell_totals(totals, batch))
    }

    fn add_totals(
        &self,
        py: Python,
        counts: Indexes,
        sums: Values,
        squares: Option<Values>,
        fixed_design: bool,
    ) -> PyResult<()> {
        let totals = totals(counts, sums, squares);
        self.with(py, |experiment| experiment.add_totals(totals, fixed_design))
    }

    fn add_batch(
        &self,
        py: Python,
        arms: Indexes,
        values: Values,
        slots: Option<Indexes>,
        fixed_design: bool,
    ) -> PyResult<()> {
        let sheet = sheet(arms, Some(values), None, slots);
        self.with(py, |experiment| experiment.add_batch(&sheet, fixed_design))
    }

    fn extend(&self, py: Python, max_samples: Option<u64>) -> PyResult<()> {
        self.with(py, |experiment| experiment.extend(max_samples))
    }

    fn refusals(&self, py: Python, values: Values) -> PyResult<Vec<(usize, String)>> {
        let values = listed(Some(values));
        self.with(py, |experiment| Ok(experiment.refusals(&values)))
    }

    fn awaits(&self, py: Python, arms: Indexes, batch: Option<u64>) -> PyResult<bool> {
        let arms = listed(Some(arms));
        self.with(py, |experiment| Ok(experiment.awaits(&arms, batch)))
    }

    /// A column for each field of a measurement.
    fn measurements<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (rows, columns) = (self.with(py, |experiment| Ok(experiment.measurements()))?, PyDict::new(py));
        let whole = |column: fn(&Measurement) -> i64| array(py, rows.iter().map(column));
        let real =
            |column: fn(&Measurement) -> Option<f64>| array(py, rows.iter().map(|row| column(row).unwrap_or(f64::NAN)));
        columns.set_item("batch", whole(|row| row.batch))?;
        columns.set_item("arm", whole(|row| row.arm as i64))?;
        columns.set_item("slot", whole(|row| row.slot as i64))?;
        columns.set_item("value", real(|row| Some(row.value)))?;
        columns.set_item("count", whole(|row| row.count as i64))?;
        columns.set_item("sum_of_squares", real(|row| row.sum_of_squares))?;
        columns.set_item("corrected_from", real(|row| row.corrected_from))?;
        Ok(columns)
    }
}
