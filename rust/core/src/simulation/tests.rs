use std::sync::Arc;

use super::{Instance, Simulation, Tracing};
use crate::evidence::betting::{Book, OpenClaim, Record, Stakes};
use crate::json::from_json;
use crate::linalg::Vector;
use crate::model::{Features, Guesses, Table};
use crate::question::{Claim, Pair, Problem, QuestionConfig};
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

#[test]
fn a_claim_that_takes_over_from_another_has_the_wealths_of_a_new_one() {
    let (simulation, random) = (simulation(3, 60, 0), &mut stream(0, Stream::Environment));
    let question = QuestionConfig::Top { m: 3 }.question(&simulation.problem, &simulation.problem.goal).unwrap();
    let (problem, ones) = (Arc::new(Problem { question, ..(*simulation.problem).clone() }), Vector::filled(60, 1.0));
    let guesses = Guesses { precisions: ones.clone(), centres: ones.clone(), support: ones };
    let totals = |claim: &OpenClaim| claim.open.iter().map(|it| (it.0, it.1.total)).collect::<Vec<_>>();
    for count in [5, usize::MAX] {
        let (mut book, mut last, mut handed) = (Book::new(&problem), OpenClaim::new(Claim(vec![0, 1, 2])), 0);
        for batch in 0..24 {
            let samples: Vec<_> = (0..60).map(|arm| simulation.measure((arm, 100 << batch), random)).collect();
            let stakes = Stakes { everyone: 1e-4, answers: 60, sharers: 57, ..Stakes::default() };
            book.add(Record::new(&problem, &samples, &guesses, stakes).unwrap());
            let claim = Claim(vec![0, 1 + batch % 2, 3 + batch / 3]);
            let mut both = [last.handed_to(claim.clone(), &problem), OpenClaim::new(claim)];
            handed += both[0].open.len();
            both.iter_mut().for_each(|it| it.update(&book, count, |pair| generic_weight(pair.rival + batch)).unwrap());
            assert_eq!(totals(&both[0]), totals(&both[1]));
            [last, _] = both;
        }
        assert!(handed > 20 && last.open.len() < 150, "{handed} were handed on, and {} are open", last.open.len());
    }
}
