//! Optimal designs: the weights over the arms that make the worst of many variances least.

mod all_pairs;
mod characteristic;
mod independent;
mod interior;
mod newton;
mod oracle;
mod pairs;
mod rounding;
mod solver;
mod working_set;

pub use all_pairs::AllPairs;
pub use characteristic::{CharacteristicTime, characteristic_time};
pub use oracle::Oracle;
pub use pairs::PairDesign;
pub use rounding::{apportion, exchange_one, top_up};
pub use solver::{Accuracy, Design, Solver, Target};
