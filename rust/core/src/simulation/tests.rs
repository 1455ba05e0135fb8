//! A round allocates nothing: a long run makes exactly as many allocations as a short one.

use std::sync::Arc;

use super::{Instance, Simulation, Tracing};
use crate::json::from_json;
use crate::model::{Features, Table};
use crate::random::generic_weight;

fn allocations(dimension: usize, arms: usize, rounds: usize) -> u64 {
    let values: Vec<f64> = (0..dimension * arms).map(|at| generic_weight(at) - 0.75).collect();
    let mu = values[..dimension].iter().map(|value| value * 1e-3).collect();
    let features = Features { arms: Arc::new(Table { columns: dimension, values, names: None }), answers: None };
    let noise = r#""noise": {"kind": "gaussian", "sigma": [1]}"#;
    let instance = Instance::new(features, mu, from_json(&format!("{{{noise}}}")).unwrap()).unwrap();
    let settings = format!(
        r#"{{"eps": 1e-4, "delta": 1e-9, "optimality": "additive", "minimize": false, {noise}, "threshold": "auto",
        "recommend": "instantaneous-furthest", "max_samples": {}, "algorithm": {{"lebai": {{"tracking": "C",
        "forced_exploration": true, "leader": "recommended", "bonus": "log", "start": "all", "update": "every-round",
        "screening": true}}}}}}"#,
        arms + rounds
    );
    let simulation = Simulation::new(Arc::new(instance), &from_json(&settings).unwrap()).unwrap();
    let run = || assert_eq!(simulation.run(0, Tracing::Off).unwrap().samples(), (arms + rounds) as u64);
    run();
    allocation_counter::measure(run).count_total
}

#[test]
fn rounds_allocate_nothing() {
    for (dimension, arms) in [(2, 4), (6, 6), (12, 20), (10, 200), (40, 400)] {
        assert_eq!(allocations(dimension, arms, 10), allocations(dimension, arms, 3000), "d = {dimension}, K = {arms}");
    }
}
