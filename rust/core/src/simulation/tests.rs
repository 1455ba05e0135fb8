use std::sync::Arc;

use super::{Instance, Simulation, Tracing};
use crate::evidence::betting::{Book, OpenClaim, Record, Stakes};
use crate::json::from_json;
use crate::linalg::Vector;
use crate::model::{Features, Guesses, Table};
use crate::question::{Claim, Pair};
use crate::random::{Stream, generic_weight, stream};

/// LεBAI, on an instance whose answers nearly tie.
fn simulation(dimension: usize, arms: usize, rounds: usize) -> Simulation {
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
    Simulation::new(Arc::new(instance), &from_json(&settings).unwrap()).unwrap()
}

fn allocations(dimension: usize, arms: usize, rounds: usize) -> u64 {
    let simulation = simulation(dimension, arms, rounds);
    let run = || assert_eq!(simulation.run(0, Tracing::Off).unwrap().samples(), (arms + rounds) as u64);
    run();
    allocation_counter::measure(run).count_total
}

/// A long run makes exactly as many allocations as a short one.
#[test]
fn rounds_allocate_nothing() {
    for (dimension, arms) in [(2, 4), (6, 6), (12, 20), (10, 200), (40, 400)] {
        assert_eq!(allocations(dimension, arms, 10), allocations(dimension, arms, 3000), "d = {dimension}, K = {arms}");
    }
}

#[test]
fn a_claim_that_follows_few_comparisons_is_settled_when_all_are() {
    let (simulation, random) = (simulation(3, 300, 0), &mut stream(0, Stream::Environment));
    let (problem, ones) = (&simulation.problem, Vector::filled(300, 1.0));
    let guesses = Guesses { precisions: ones.clone(), centres: ones.clone(), support: ones };
    let (mut book, claim) = (Book::new(problem), Claim(vec![problem.goal.greedy(&simulation.means)]));
    let (mut few, mut all) = (OpenClaim::new(claim.clone()), OpenClaim::new(claim));
    for batch in 0..32 {
        let samples: Vec<_> = (0..300).map(|arm| simulation.measure((arm, 100 << batch), random)).collect();
        let stakes =
            Stakes { everyone: f64::from(batch == 0) / 299.0, answers: 300, sharers: 299, ..Stakes::default() };
        book.add(Record::new(problem, &samples, &guesses, stakes).unwrap());
        // The guess at which are hardest is worthless, and changes every time.
        few.update(&book, 2, |pair: Pair| generic_weight(pair.rival + batch)).unwrap();
        all.update(&book, usize::MAX, |_| 0.0).unwrap();
        let total_of = |pair: Pair| all.open.iter().find(|it| it.0 == pair).map(|it| it.1.total);
        assert!(few.open.iter().all(|(pair, wealth)| total_of(*pair) == Some(wealth.total)));
        assert_eq!(few.open.is_empty(), all.open.is_empty());
        assert!(batch > 0 || few.open.len() <= 5 && all.open.len() == 299);
    }
    assert!(all.open.is_empty());
}
