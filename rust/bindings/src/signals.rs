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
    py.detach(|| {
        let raised = Rc::new(Cell::new(None));
        let (slot, mut last) = (Rc::clone(&raised), None);
        let should_stop = move || {
            if last.get_or_insert_with(Instant::now).elapsed() < INTERVAL {
                return false;
            }
            last = Some(Instant::now());
            // An interpreter that is shutting down cannot be attached to, and has no signals to give.
            let error = Python::try_attach(|py| py.check_signals().err()).flatten();
            error.map(|error| slot.set(Some(error))).is_some()
        };
        let result = with_hook(should_stop, work);
        raised.take().map_or_else(|| result.or_raise(), Err)
    })
}
