//! The model check on its own. Its problems are built from settings, which the check's layer cannot see.

use std::sync::Arc;

use crate::algorithm::Settings;
use crate::evidence::checks::{Look, ModelCheck};
use crate::json::from_json;
use crate::model::{Features, Law, Observations, Origin, Outstanding, Sample, Table, size_of};
use crate::question::Problem;
use crate::random::{Stream, stream};

const LINE: [f64; 4] = [0.0, 1.0, 2.0, 3.0];
const NOTHING_OUT: Outstanding = Outstanding { counts: &[], batches: 0 };

/// Four doses under a straight line, with σ declared as 1.
struct Doses {
    problem: Problem,
    table: Arc<Table>,
    check: ModelCheck,
}

impl Doses {
    fn new() -> Self {
        let table =
            Arc::new(Table { columns: 2, values: LINE.iter().flat_map(|&dose| [1.0, dose]).collect(), names: None });
        let settings: Settings = from_json(
            r#"{"eps": 0.1, "delta": 0.05, "optimality": "additive", "minimize": false, "threshold": "auto",
            "noise": {"kind": "gaussian", "sigma": [1]}, "algorithm": {"batched": {}},
            "recommend": "instantaneous-furthest", "exact_model": true}"#,
        )
        .unwrap();
        let problem = settings.problem(&Features { arms: Arc::clone(&table), answers: None }, true).unwrap();
        Self { check: ModelCheck::new(&problem, 0).unwrap(), problem, table }
    }

    /// After one batch with 50 values of each of the first arms.
    fn measured(means: &[f64], sigma: f64, seed: u64) -> Self {
        let (mut doses, mut random) = (Self::new(), stream(seed, Stream::Environment));
        let measure = |(arm, &mean)| Sample { arm, tally: Law::Gaussian { mean, sigma }.measure(50, &mut random) };
        let samples = means.iter().enumerate().map(measure).collect();
        let batch = Observations { samples, readings: 50 * means.len() as u64, ..Observations::new(Origin::Asked) };
        doses.check.add(&doses.problem, &batch).unwrap();
        doses
    }

    fn rejection(&self) -> Option<String> {
        self.check.rejection(&self.problem, &self.table, Look::Stop).unwrap()
    }
}

#[test]
fn a_stop_waits_for_the_arm_that_the_design_skipped() {
    let doses = Doses::measured(&LINE[..3], 1.0, 0);
    assert!(doses.check.waiting_for(&doses.table, true).unwrap().contains("such as arm 3"));
    assert_eq!(doses.check.pulls(5, NOTHING_OUT), [(3, 1)]);
    assert_eq!(doses.check.owed(Outstanding { counts: &[0, 0, 0, 1], batches: 1 }), 0);
}

#[test]
fn the_check_takes_one_pull_in_ten_whatever_the_batch_size() {
    for size in [1, 7, 100] {
        let (mut check, mut taken) = (Doses::measured(&LINE, 1.0, 0).check, 0);
        for _ in 0..700 / size {
            taken += size_of(&check.pulls(size, NOTHING_OUT));
            check.note_asked(size);
        }
        assert_eq!(taken, 70);
    }
}

#[test]
fn sound_data_are_rejected_less_than_once_in_a_hundred() {
    let rejected = (0..2000).filter(|&seed| Doses::measured(&LINE, 1.0, seed).rejection().is_some()).count();
    assert!(rejected < 20, "{rejected} of 2,000");
}

#[test]
fn a_bend_is_rejected_and_the_worst_arm_named() {
    let reason = Doses::measured(&[0.0, 1.0, 4.0, 3.0], 1.0, 0).rejection().unwrap();
    assert!(reason.contains("does not fit: the worst is arm 2"), "{reason}");
}

#[test]
fn a_spread_beyond_the_declared_one_is_rejected() {
    let reason = Doses::measured(&LINE, 3.0, 0).rejection().unwrap();
    assert!(reason.contains("sigma") && !reason.contains("does not fit"), "{reason}");
}

#[test]
fn repeats_that_never_vary_hold_back_a_stop() {
    let doses = Doses::measured(&LINE, 0.0, 0);
    assert!(doses.check.waiting_for(&doses.table, true).unwrap().contains("never vary"));
}
