//! The kernels. Each is written once and compiled for every instruction set.
//!
//! Linearly independent arms are turned into unit vectors at set-up, so every matrix has a diagonal form
//! that costs O(d). Callers use the same operations on both.

mod anderson;
mod cpu;
mod elementary;
mod elimination;
mod factor;
mod forms;
mod gram;
mod moment;
mod rough;
mod rows;
pub mod simd;
mod single;
mod span;
mod strip;
mod symmetric;
mod vector;

pub use anderson::Anderson;
pub use factor::Factor;
pub use moment::Moment;
pub use rows::{Beside, Rows};
pub use span::Span;
pub use symmetric::Symmetric;
pub use vector::Vector;
pub(crate) use vector::entrywise;

#[cfg(test)]
mod tests;

/// A variance this small beside the terms it was taken from has lost too many digits.
pub const CANCELLATION: f64 = 1e-5;
