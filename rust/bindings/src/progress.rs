//! A progress bar on standard error.

use indicatif::{ProgressDrawTarget, ProgressStyle};
use pyo3::prelude::*;

#[pyclass(frozen, module = "lepsbai_fast._core")]
pub struct ProgressBar(indicatif::ProgressBar);

#[pymethods]
impl ProgressBar {
    /// Unless `forced`, it draws only on a terminal.
    #[new]
    fn new(total: u64, unit: &str, forced: bool) -> Self {
        let target = match forced {
            true => ProgressDrawTarget::term_like_with_hz(Box::new(console::Term::buffered_stderr()), 4),
            false => ProgressDrawTarget::stderr(),
        };
        let style =
            ProgressStyle::with_template(&format!("{{bar:30}} {{human_pos}}/{{human_len}} {unit}, {{eta}} left"))
                .expect("a valid template");
        Self(indicatif::ProgressBar::with_draw_target(Some(total), target).with_style(style))
    }

    fn show(&self, done: u64) {
        self.0.set_position(done);
    }

    fn set_total(&self, total: u64) {
        self.0.set_length(total);
    }

    fn is_hidden(&self) -> bool {
        self.0.is_hidden()
    }

    fn close(&self) {
        self.0.finish_and_clear();
    }
}
