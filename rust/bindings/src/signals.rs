//! Long work without the GIL, and with an eye on Ctrl-C.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use lepsbai_core::Result;
use lepsbai_core::with_hook;
use pyo3::prelude::*;

use crate::convert::OrRaise;

/// Taking the GIL can mean waiting for another thread's turn to end, so it is taken seldom.
const INTERVAL: Duration = Duration::from_millis(40);

pub fn interruptible<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    watching(py, |_| work())
}

/// `work` may also look for a signal at once, with the function that it is given.
pub fn watching<T: Send>(py: Python<'_>, work: impl FnOnce(&dyn Fn() -> bool) -> Result<T> + Send) -> PyResult<T> {
    py.detach(|| {
        let raised = Rc::new(Cell::new(None));
        let (slot, mut last) = (Rc::clone(&raised), None);
        let is_signalled = move || {
            // An interpreter that is shutting down cannot be attached to, and has no signals to give.
            let error = Python::try_attach(|py| py.check_signals().err()).flatten();
            error.map(|error| slot.set(Some(error))).is_some()
        };
        let look = is_signalled.clone();
        let should_stop = move || {
            let is_due = last.get_or_insert_with(Instant::now).elapsed() >= INTERVAL;
            last = if is_due { Some(Instant::now()) } else { last };
            is_due && look()
        };
        let result = with_hook(should_stop, || work(&is_signalled));
        raised.take().map_or_else(|| result.or_raise(), Err)
    })
}
