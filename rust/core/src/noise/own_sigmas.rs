//! Roughly Gaussian noise, with an unknown σ for each of independent arms. Skew is waited out.

use super::common_sigma::CommonSigma;
use crate::error::Result;
use crate::model::{
    Checked, Fit, Geometry, Guesses, Law, Noise, Pooled, Risk, Sample, Shape, Spread, Tails, Tally, Total, Wait,
    Weighing, Weights,
};

/// An arm's guessed variance is half its own at this many degrees of freedom.
const PRIOR_FREEDOM: f64 = 10.0;
/// A stop waits while an arm has fewer values than this, all equal. By then an event of 1% has shown with chance 95%.
const FLAT_COUNT: f64 = 300.0;
/// A skewness γ is seen once it passes this many standard errors, and then needs `SKEW_COUNT`·γ² values.
const SKEW_ERRORS: f64 = 1.5;
const SKEW_COUNT: f64 = 25.0;

#[derive(Debug)]
pub struct OwnSigmas;

/// γ; 0 if it is not known.
fn skewness(tally: &Tally) -> f64 {
    Some(tally.cubes / tally.spread * (tally.size() / tally.spread).sqrt()).filter(|it| it.is_finite()).unwrap_or(0.0)
}

fn is_skewed(tally: &Tally, errors: f64) -> bool {
    skewness(tally).abs() > errors * (6.0 / tally.size()).sqrt()
}

/// The skew that so few values may not have shown yet. Those of a long tail look symmetric until it comes.
fn unseen_skew(tally: &Tally) -> f64 {
    SKEW_ERRORS * (6.0 / tally.size()).sqrt()
}

/// The largest skewness that is beyond doubt, or 0.
fn plain_skew(tallies: &[Tally]) -> f64 {
    let plain = tallies.iter().filter(|it| it.count >= 20 && is_skewed(it, 4.0)).map(|it| skewness(it).abs());
    plain.filter(|&skew| skew > 0.5).fold(0.0, f64::max)
}

impl Noise for OwnSigmas {
    fn scales(&self, arms: usize) -> Result<Vec<f64>> {
        CommonSigma.scales(arms)
    }

    fn tails(&self) -> Tails {
        Tails::Unscaled
    }

    fn tally(&self, total: Total) -> std::result::Result<Tally, &'static str> {
        CommonSigma.tally(total)
    }

    fn least_count(&self) -> u64 {
        2
    }

    /// Shrinks each arm's variance towards a typical one, in which an arm that is measured most counts no more.
    fn guess(&self, &Pooled { tallies, squares, freedom, .. }: &Pooled, guesses: &mut Guesses) {
        let (common, say) = (squares / freedom, |tally: &Tally| (tally.size() - 1.0).clamp(0.0, PRIOR_FREEDOM));
        let typical = (common + tallies.iter().map(|it| say(it) * it.variance()).sum::<f64>())
            / (1.0 + tallies.iter().map(say).sum::<f64>());
        for (precision, tally) in guesses.precisions.iter_mut().zip(tallies) {
            let variance = (tally.spread + PRIOR_FREEDOM * typical) / ((tally.size() - 1.0).max(0.0) + PRIOR_FREEDOM);
            *precision = (common / variance).clamp(1e-4, 1e4);
        }
    }

    fn spread(&self, _: &Geometry, samples: &[Sample], _: &Fit, _: &Guesses) -> Box<dyn Spread> {
        Box::new(Welch(samples.iter().map(|sample| sample.tally).collect()))
    }

    fn wait(&self, terms: &[(&Tally, f64)], offset: f64, delta: f64) -> Option<Wait> {
        let tallies = || terms.iter().map(|term| term.0);
        if tallies().any(|it| it.spread == 0.0 && it.size() < FLAT_COUNT) {
            let counts =
                tallies().map(|it| if it.spread == 0.0 { (2.0 * it.size()).min(FLAT_COUNT) } else { 0.0 }).collect();
            return Some(Wait {
                counts,
                reason: "an arm's values are all equal, and it may have rare ones; that wait ends at 300",
            });
        }
        let skew = tallies().filter(|it| is_skewed(it, SKEW_ERRORS)).map(|it| skewness(it).abs()).fold(0.0, f64::max);
        if tallies().any(|it| it.size() < SKEW_COUNT * skew * skew) {
            let counts = tallies().map(|it| (SKEW_COUNT * skew * skew).min(2.0 * it.size())).collect();
            return Some(Wait { counts, reason: "the values are skewed, so their averages settle slowly" });
        }
        // Hall's (1992) correction of the pooled t statistic, for the skew that would flatter it.
        let sum =
            |term: fn(&Tally, f64) -> f64| terms.iter().map(|&(tally, multiple)| term(tally, multiple)).sum::<f64>();
        let error = sum(|it, multiple| multiple * multiple * it.variance() / it.size()).sqrt();
        let third = sum(|it, multiple| {
            (skewness(it) - multiple.signum() * unseen_skew(it)) * (multiple * it.variance().sqrt()).powi(3)
                / it.size().powi(2)
        });
        let (plain, lean) =
            ((sum(|it, multiple| multiple * it.mean) + offset) / error, (third / error.powi(3)).min(0.0));
        let corrected = plain + lean * (2.0 * plain * plain + 1.0) / 6.0 + lean * lean * plain.powi(3) / 27.0;
        // Under skew the bets may settle too soon, and this test is then looked at again and again.
        let caution = 0.3 * f64::from(skew > 0.0) + 0.4 * f64::from(tallies().any(|it| is_skewed(it, 3.0)));
        (corrected < (-2.0 * delta.ln()).sqrt() + caution).then(|| Wait {
            counts: tallies().map(|it| 1.15 * it.size()).collect(),
            reason: "all the values together, allowing for skew, do not yet agree with the batches",
        })
    }

    fn least_batch(&self, tallies: &[Tally]) -> u64 {
        (2.0 * SKEW_COUNT * plain_skew(tallies).powi(2)) as u64
    }

    fn remark(&self, tallies: &[Tally]) -> Option<&'static str> {
        (plain_skew(tallies) > 0.0).then_some(
            "The values look skewed, so the guarantee is a large-sample one; Bounded(low, high) gives a proof.",
        )
    }

    /// Independent arms have no model to misfit.
    fn misfit(&self, _: &Checked, _: &Fit) -> Result<f64> {
        Ok(0.0)
    }

    fn law(&self, mean: f64, scale: f64, shape: Option<Shape>) -> Result<Law> {
        CommonSigma.law(mean, scale, shape)
    }
}

/// Welch's statistic is no wider than Student's on the fewest degrees of freedom among its arms.
#[derive(Debug)]
struct Welch(Vec<Tally>);

impl Spread for Welch {
    fn risk(&self, weighing: &mut dyn Weighing) -> Option<Risk> {
        let (information, mut variance, mut freedom) = (weighing.information(), 0.0, f64::INFINITY);
        let Weights::Few(weights) = weighing.weights() else { unreachable!("these arms are independent") };
        for &(place, weight) in weights {
            let tally = &self.0[place];
            (variance, freedom) =
                (variance + weight * weight * tally.size() * tally.variance(), freedom.min(tally.size() - 1.0));
        }
        let squares = freedom * variance / information;
        squares.is_normal().then_some(Risk { penalty: information, reach: 0.0, studentised: Some((squares, freedom)) })
    }
}
