//! Whether the data contradict what a proof assumes. Together these stop a sound experiment less than 1% of the time.

mod bounded_misfit;
mod landings;
mod misfit;
mod mixture;
mod model_check;
mod noise_check;

pub use bounded_misfit::{narrow_evidence, running_evidence, two_point_evidence};
pub use landings::Landings;
pub use misfit::{sub_gaussian_evidence, unscaled_evidence};
pub use mixture::log_sum_exp;
pub use model_check::{Look, ModelCheck};
pub use noise_check::{excess_noise, frozen_arm, unequal_noise};
