//! The extension module `lepsbai_fast._core`. It converts and waits; every decision is the core's.

mod batch;
mod convert;
mod live;
mod own_rule;
mod progress;
mod report;
mod signals;
mod simulation;

/// glibc's allocator is slow at blocks aligned to a cache line: it would be half of a small Batched run.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyo3::pymodule]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::batch::Batch;
    #[pymodule_export]
    use crate::convert::Table;
    #[pymodule_export]
    use crate::live::Experiment;
    #[pymodule_export]
    use crate::own_rule::{Lockstep, OwnAsk};
    #[pymodule_export]
    use crate::progress::ProgressBar;
    #[pymodule_export]
    use crate::report::Report;
    #[pymodule_export]
    use crate::simulation::{Instance, Simulation, check_study, study};

    #[pymodule_export]
    #[expect(non_upper_case_globals, reason = "the name that Python expects")]
    const __version__: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const MAX_FEATURES: usize = lepsbai_core::MAX_FEATURES;
    #[pymodule_export]
    const MAX_ANSWERS: usize = lepsbai_core::MAX_ANSWERS;
    #[pymodule_export]
    const MAX_ENTRIES: usize = lepsbai_core::MAX_ENTRIES;
    #[pymodule_export]
    const MAX_FILE_BYTES: usize = lepsbai_core::MAX_FILE_BYTES;

    /// The instruction set that the kernels use in this process. LEPSBAI_FAST_SIMD=avx2 or baseline caps it.
    ///
    /// Example:
    ///     >>> name = fast.instruction_set()
    #[pyfunction]
    fn instruction_set() -> String {
        lepsbai_core::instruction_set()
    }
}
