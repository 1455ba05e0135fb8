//! Lets long work be cancelled. Loops report the work they do; now and then the thread's hook is asked.

use std::cell::{Cell, RefCell};

use crate::error::{Error, Result};

/// Multiply-adds between two calls of the hook: about a millisecond at the slowest.
pub const INTERVAL: usize = 1 << 20;

type Hook = Box<dyn FnMut() -> bool>;

thread_local! {
    static HOOK: RefCell<Option<Hook>> = const { RefCell::new(None) };
    static SPENT: Cell<usize> = const { Cell::new(0) };
}

/// Runs `work` on this thread. It fails with [`Error::Interrupted`] soon after `should_stop` returns true.
pub fn with_hook<T>(should_stop: impl FnMut() -> bool + 'static, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Hook>);
    impl Drop for Restore {
        fn drop(&mut self) {
            HOOK.set(self.0.take());
        }
    }
    let _restore = Restore(HOOK.replace(Some(Box::new(should_stop))));
    work()
}

/// Reports about `operations` multiply-adds of work.
pub fn spend(operations: usize) -> Result<()> {
    let spent = SPENT.get().saturating_add(operations);
    if spent < INTERVAL {
        SPENT.set(spent);
        return Ok(());
    }
    SPENT.set(0);
    // The hook is taken out while it runs, because a signal handler may call the library again.
    let Some(mut hook) = HOOK.take() else { return Ok(()) };
    let stop = hook();
    HOOK.set(Some(hook));
    if stop { Err(Error::Interrupted) } else { Ok(()) }
}
