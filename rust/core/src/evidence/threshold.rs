//! The thresholds β(t,δ) on the GLR. docs/guarantee.md has their proofs.

use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};
use spec_math::cephes64::{chdtri, riemann_zeta};

use crate::error::{Result, require};
use crate::interrupt;
use crate::linalg::{Factor, Rows, Vector};
use crate::model::Tails;
use crate::question::Problem;
use crate::random::generic_weight;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ThresholdName {
    Auto,
    KaufmannKoolen,
    Pairwise,
    LogDet,
    HeuristicPaper,
    HeuristicLoglog,
    #[serde(skip)]
    Own,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum ThresholdConfig {
    Named(ThresholdName),
    /// The user's function, as (t, β) for rising t. Between two points it is linear in ln t.
    Table(Arc<[(f64, f64)]>),
}

/// By hand, since an untagged enum would not list the names.
impl<'de> Deserialize<'de> for ThresholdConfig {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        let config = if value.is_array() {
            Deserialize::deserialize(value).map(Self::Table)
        } else {
            Deserialize::deserialize(value).map(Self::Named)
        };
        config.map_err(serde::de::Error::custom)
    }
}

/// κ: the prior precision of the sub-Gaussian form, as a share of V₀.
const PRIOR_SHARE: f64 = 0.1;
/// `auto` compares thresholds at this many samples per dimension.
const NOMINAL_SAMPLES: f64 = 1000.0;

/// The measurements so far, as a threshold sees them.
pub trait Measured {
    /// t and N.
    fn counts(&self) -> (u64, &Vector);

    /// ln det V_N.
    fn log_determinant(&self) -> f64;
}

#[derive(Clone, Debug)]
pub struct Threshold {
    pub name: ThresholdName,
    form: Form,
    constant: f64,
}

#[derive(Clone, Debug)]
enum Form {
    LogLog(LogLog),
    /// (t, β, the least β from there on).
    Table(Arc<[[f64; 3]]>),
    /// ½·ln det V_N.
    Gaussian,
    /// (1+κ)/2·ln det(V_N + κV₀).
    SubGaussian {
        arms: Arc<Rows>,
        prior: Vector,
        weights: Vector,
        factor: Box<Factor>,
    },
}

#[derive(Clone, Copy, Debug)]
struct LogLog {
    weight: f64,
    base: f64,
    per: f64,
}

impl LogLog {
    fn at(self, samples: f64) -> f64 {
        self.weight * (self.base + (samples / self.per).ln()).ln()
    }
}

impl Threshold {
    /// `initial` is N₀.
    pub fn new(name: ThresholdName, problem: &Problem, initial: &Vector) -> Result<Self> {
        let (arms, delta) = (problem.arms.len() as f64, problem.delta);
        let every_arm = initial.sum() == arms;
        let log_log =
            |weight, base, per, constant| Self { name, form: Form::LogLog(LogLog { weight, base, per }), constant };
        if matches!(name, ThresholdName::KaufmannKoolen | ThresholdName::Pairwise) {
            require!(every_arm, "threshold {:?} waits for every arm, so it refuses the basis-only start", name.text());
        }
        Ok(match name {
            ThresholdName::Auto | ThresholdName::Own => {
                let mut best = Self::log_det(problem, initial, problem.noise.tails());
                for other in [ThresholdName::KaufmannKoolen, ThresholdName::Pairwise] {
                    let other = Self::new(other, problem, initial).ok();
                    best = other
                        .filter(|it| it.nominal(problem, initial) < best.nominal(problem, initial))
                        .unwrap_or(best);
                }
                best
            }
            ThresholdName::KaufmannKoolen => {
                let (form, constant) = kaufmann_koolen_parts(arms, -delta.ln());
                Self { name, form: Form::LogLog(form), constant }
            }
            ThresholdName::Pairwise => {
                require!(
                    is_pairwise(problem)?,
                    "threshold \"pairwise\" needs independent arms, and each comparison to involve only two of them"
                );
                let wrong_answers = (problem.answers.len() - 1).max(1) as f64;
                log_log(4.0, 4.0, arms.min(2.0), 2.0 * calibration((wrong_answers / delta).ln() / 2.0))
            }
            ThresholdName::LogDet => Self::log_det(problem, initial, problem.noise.tails()),
            ThresholdName::HeuristicPaper => log_log(2.0, 4.0, 2.0, -2.0 * delta.ln()),
            ThresholdName::HeuristicLoglog => log_log(1.0, 1.0, 1.0, -delta.ln()),
        })
    }

    pub fn of_table(points: &[(f64, f64)]) -> Result<Self> {
        require!(
            points.len() > 1 && points[0].0 >= 1.0 && points.is_sorted_by(|a, b| a.0 < b.0),
            "threshold: its table is malformed"
        );
        let mut table: Vec<[f64; 3]> = points.iter().map(|&(samples, value)| [samples, value, value]).collect();
        (1..table.len()).rev().for_each(|at| table[at - 1][2] = table[at - 1][2].min(table[at][2]));
        Ok(Self { name: ThresholdName::Own, form: Form::Table(table.into()), constant: 0.0 })
    }

    /// A lower bound on β from now on, when it is `value` now. Only the user's own can fall.
    pub fn floor(&self, seen: &impl Measured, value: f64) -> f64 {
        if let Form::Table(table) = &self.form { stretch(table, seen.counts().0 as f64)[0][2] } else { value }
    }

    pub fn log_det(problem: &Problem, initial: &Vector, tails: Tails) -> Self {
        let (name, dimension) = (ThresholdName::LogDet, problem.dimension() as f64);
        // The working coordinates make V₀ = I when every arm is pulled once.
        let every_arm = initial.sum() == initial.len() as f64;
        let opening = if every_arm { 0.0 } else { Factor::of(&problem.arms, initial, 0.0).log_determinant() };
        if tails == Tails::Gaussian {
            return Self {
                name,
                form: Form::Gaussian,
                constant: (chdtri(dimension + 2.0, problem.delta) - opening) / 2.0,
            };
        }
        let prior = Vector::from_fn(initial.len(), |arm| PRIOR_SHARE * initial[arm]);
        let (arms, factor) = (Arc::clone(&problem.arms), Box::new(Factor::new(&problem.arms)));
        let form = Form::SubGaussian { arms, weights: prior.clone(), prior, factor };
        let constant = (1.0 + PRIOR_SHARE) * (-problem.delta.ln() - (opening + dimension * PRIOR_SHARE.ln()) / 2.0);
        Self { name, form, constant }
    }

    /// β after the measurements `seen`.
    pub fn value(&mut self, seen: &impl Measured) -> f64 {
        let value = self.constant
            + match &mut self.form {
                Form::LogLog(form) => form.at(seen.counts().0 as f64),
                Form::Table(table) => {
                    let samples = seen.counts().0 as f64;
                    let [[start, first, _], [end, last, _]] = stretch(table, samples);
                    let share = ((samples / start).ln() / (end / start).ln()).clamp(0.0, 1.0);
                    (1.0 - share) * first + share * last
                }
                Form::Gaussian => seen.log_determinant() / 2.0,
                Form::SubGaussian { arms, prior, weights, factor } => {
                    weights.copy_from_slice(prior);
                    weights.add_scaled(1.0, seen.counts().1);
                    factor.build(arms, weights, 0.0);
                    (1.0 + PRIOR_SHARE) * factor.log_determinant() / 2.0
                }
            };
        value.max(0.0)
    }

    /// The value after a nominal run in the proportions of the initial pulls. It depends on no data.
    fn nominal(&self, problem: &Problem, initial: &Vector) -> f64 {
        let dimension = problem.dimension() as f64;
        let samples = initial.sum() + NOMINAL_SAMPLES * dimension;
        let half_log_det = dimension * (samples / initial.sum()).ln() / 2.0;
        self.constant
            + match self.form {
                Form::LogLog(form) => form.at(samples),
                Form::Gaussian | Form::Table(_) => half_log_det,
                Form::SubGaussian { .. } => (1.0 + PRIOR_SHARE) * half_log_det,
            }
    }
}

/// The points on either side of `samples`.
fn stretch(table: &[[f64; 3]], samples: f64) -> [[f64; 3]; 2] {
    let end = table.partition_point(|point| point[0] <= samples).clamp(1, table.len() - 1);
    [table[end - 1], table[end]]
}

impl ThresholdName {
    pub fn text(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::KaufmannKoolen => "kaufmann-koolen",
            Self::Pairwise => "pairwise",
            Self::LogDet => "log-det",
            Self::HeuristicPaper => "heuristic-paper",
            Self::HeuristicLoglog => "heuristic-loglog",
            Self::Own => "own",
        }
    }

    pub fn is_proved(self) -> bool {
        !matches!(self, Self::HeuristicPaper | Self::HeuristicLoglog | Self::Own)
    }
}

fn is_pairwise(problem: &Problem) -> Result<bool> {
    let answers = &problem.answers;
    if !problem.arms.is_diagonal() || answers.is_diagonal() || problem.dimension() <= 2 {
        return Ok(problem.arms.is_diagonal());
    }
    // The certified ε uses the threshold at other ε, where entries that cancel at the problem's own do not.
    let (goal, mut direction) = (problem.goal.with_eps(generic_weight(0)), Vector::zeros(problem.dimension()));
    for answer in 0..answers.len() {
        for rival in (0..answers.len()).filter(|&rival| rival != answer) {
            interrupt::spend(direction.len())?;
            goal.direction(answers, answer, rival, &mut direction);
            let rounding = 1e-26 * direction.dot(&direction);
            if direction.iter().filter(|&entry| entry * entry > rounding).count() > 2 {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// Kaufmann and Koolen's threshold, for any t ≥ K and δ.
pub fn kaufmann_koolen(arms: f64, samples: f64, log_inverse_delta: f64) -> f64 {
    let (form, constant) = kaufmann_koolen_parts(arms, log_inverse_delta);
    form.at(samples) + constant
}

fn kaufmann_koolen_parts(arms: f64, log_inverse_delta: f64) -> (LogLog, f64) {
    (LogLog { weight: 2.0 * arms, base: 4.0, per: arms }, arms * calibration(log_inverse_delta / arms))
}

/// Kaufmann and Koolen's C(x), a minimum over λ. The value at any one λ is an upper bound, and so is safe.
pub fn calibration(x: f64) -> f64 {
    const POINTS: usize = 512;
    // A grid that crowds towards 1, where the minimiser goes as x grows.
    fn terms(position: f64) -> (f64, f64) {
        let log_rest = -1.0 - position * 9.0 / POINTS as f64;
        let lambda = 1.0 - log_rest.exp();
        (2.0 * lambda * (1.0 - (4.0 * lambda).ln()) + riemann_zeta(2.0 * lambda).ln() - log_rest / 2.0, lambda)
    }
    static GRID: LazyLock<Vec<(f64, f64)>> = LazyLock::new(|| (0..POINTS).map(|at| terms(at as f64)).collect());
    let value = |(offset, lambda): (f64, f64)| (x + offset) / lambda;
    let (mut low, mut high) = (1, POINTS - 2);
    while low < high {
        let middle = (low + high) / 2;
        if value(GRID[middle + 1]) < value(GRID[middle]) { low = middle + 1 } else { high = middle }
    }
    let [left, centre, right] = [low - 1, low, low + 1].map(|at| value(GRID[at]));
    value(terms(low as f64 + ((left - right) / (2.0 * (left - 2.0 * centre + right))).clamp(-1.0, 1.0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calibration_has_the_known_values() {
        for (x, expected) in [(0.1, 1.526728), (1.0, 2.507095), (5.0, 6.757320), (20.0, 22.203253)] {
            assert!((calibration(x) - expected).abs() < 5e-7, "C({x}) = {}", calibration(x));
        }
    }
}
