//! ε-best-answer identification in transductive linear bandits. docs/architecture.md is the map.

pub mod capacity;
pub mod design;
mod engine;
pub mod error;
mod evidence;
pub mod interrupt;
pub mod linalg;
pub mod live;
pub mod model;
pub mod question;
pub mod random;
mod ranking;
pub mod report;
pub mod settings;
pub mod simulation;
