//! One arm's measurements, reported as sums.

use super::Tally;

/// The relative error allowed for in a sum that the user computed.
const ROUNDING: f64 = 1e-14;

#[derive(Clone, Copy, Debug)]
pub struct Total {
    pub count: u64,
    pub sum: f64,
    pub squares: Option<f64>,
    /// Rounding in the spread is harmless while it is small beside this variance for each measurement.
    pub variance: f64,
}

type Checked<T> = std::result::Result<T, &'static str>;

fn unless(holds: bool, reason: &'static str) -> Checked<()> {
    if holds { Ok(()) } else { Err(reason) }
}

impl Total {
    fn with(self, mean: f64, spread: f64) -> Tally {
        Tally { count: self.count, mean, spread, cubes: if self.count > 2 { f64::NAN } else { 0.0 } }
    }

    pub fn with_squares(self) -> Checked<Self> {
        unless(self.squares.is_some(), "lack a spread: sums_of_squares is required with Gaussian() and Bounded noise")?;
        Ok(self)
    }

    /// The tally with the widest spread that the count, the mean and the `range` allow.
    pub fn widest(self, range: Option<(f64, f64)>) -> Checked<Tally> {
        let (count, size) = (self.count, self.count as f64);
        if count == 0 {
            unless(self.sum == 0.0 && self.squares.unwrap_or(0.0) == 0.0, "are impossible without measurements")?;
            return Ok(Tally::default());
        }
        let (mean, most) = (self.sum / size, if count == 1 { 0.0 } else { f64::INFINITY });
        let Some((low, high)) = range else { return Ok(self.with(mean, most)) };
        let slack = ROUNDING * size.sqrt() * low.abs().max(high.abs());
        unless(
            (low - slack..=high + slack).contains(&mean),
            "are impossible: their mean is outside the noise's range",
        )?;
        let mean = mean.clamp(low, high);
        Ok(self.with(mean, most.min(size * (high - mean) * (mean - low))))
    }

    /// Without the squares, the spread is taken for 0.
    pub fn tally(self, range: Option<(f64, f64)>) -> Checked<Tally> {
        let (Tally { count, mean, spread: most, .. }, Self { sum, variance, .. }) = (self.widest(range)?, self);
        let size = count as f64;
        let Some(squares) = self.squares else { return Ok(self.with(mean, 0.0)) };
        // Totals that were kept in single precision are off by more than rounding here, but are not impossible.
        let (spread, error, leeway) = (squares - sum * mean, ROUNDING * squares.abs(), 1e-6 * squares.abs());
        unless(spread >= -leeway, "are impossible: the sum of squares is below sum²/count")?;
        unless(
            spread <= most + leeway,
            "are impossible: the sum of squares is too large for that count, mean and range",
        )?;
        let is_exact =
            squares < 9e15 / size && squares.fract() == 0.0 && sum.fract() == 0.0 && squares * size == sum * sum;
        let doubt = error.max(-spread);
        let yardstick = spread.max(size * variance);
        unless(
            count == 1 || is_exact || doubt <= 0.01 * yardstick,
            "have lost their spread to rounding; subtract a constant from the values, or tell them one by one",
        )?;
        Ok(self.with(mean, if is_exact { 0.0 } else { (spread.max(0.0) + doubt).min(most) }))
    }
}
