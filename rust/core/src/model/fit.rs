//! A fresh weighted least-squares fit, exact even when the measured arms span only part of the space.

use super::{Geometry, Sample};
use crate::error::Result;
use crate::linalg::{Rows, Span, Vector};

#[derive(Clone, Debug)]
pub struct Fit {
    /// μ̂, with no component that the data cannot see.
    pub parameter: Vector,
    pub rank: usize,
    /// Rows M with MᵀM = V⁺, and below them an orthonormal basis of the null space of V.
    map: Rows,
    /// 1 for each row of M and 0 for the others.
    seen: Vector,
}

impl Fit {
    /// Least squares with every measurement of unit variance.
    pub fn of(geometry: &Geometry, samples: &[Sample]) -> Result<Self> {
        Self::weighted(geometry, samples, |sample| sample.tally.size())
    }

    /// `weight` is the precision of a sample's mean, and must be positive.
    pub fn weighted(geometry: &Geometry, samples: &[Sample], weight: impl Fn(&Sample) -> f64) -> Result<Self> {
        let (arms, dimension) = (&geometry.arms, geometry.dimension());
        let value = |sample: &Sample| sample.tally.mean * geometry.inverse_scales[sample.arm];
        if arms.is_diagonal() {
            let (mut parameter, mut seen) = (Vector::zeros(dimension), Vector::zeros(dimension));
            let mut entries = Vector::filled(dimension, 1.0);
            for sample in samples {
                (parameter[sample.arm], seen[sample.arm]) = (value(sample), 1.0);
                entries[sample.arm] = 1.0 / weight(sample).sqrt();
            }
            return Ok(Self { parameter, rank: samples.len(), map: Rows::diagonal(entries), seen });
        }
        let mut vectors: Vec<Vector> = samples.iter().map(|sample| arms.row(sample.arm)).collect();
        vectors.iter_mut().zip(samples).for_each(|(vector, sample)| vector.scale(weight(sample).sqrt()));
        let (rank, rows) = match Span::quick_whitening(&vectors)? {
            Some(rows) => (dimension, rows),
            None => {
                let span = Span::of(&vectors)?;
                (span.rank(), [span.whitening(&vectors)?, span.complement(dimension)?].concat())
            }
        };
        let mut fit = Self {
            parameter: Vector::zeros(dimension),
            rank,
            map: Rows::from_fn(dimension, dimension, |index, row| row.copy_from_slice(&rows[index])),
            seen: Vector::from_fn(dimension, |index| f64::from(index < rank)),
        };
        // The second pass solves for what the first left, so a large common offset does not swamp the rest.
        let (mut whitened, mut step) = (Vector::zeros(dimension), Vector::zeros(dimension));
        for _ in 0..2 {
            let mut moment = Vector::zeros(dimension);
            for (vector, sample) in vectors.iter().zip(samples) {
                moment.add_scaled(weight(sample).sqrt() * value(sample) - vector.dot(&fit.parameter), vector);
            }
            fit.variance(&moment, &mut whitened);
            fit.unwhiten(&whitened, &mut step);
            fit.parameter.add_scaled(1.0, &step);
        }
        Ok(fit)
    }

    /// ‖y‖²_{V⁺}, or `None` if y is outside the range of V. Leaves My in `whitened`.
    pub fn variance(&self, direction: &Vector, whitened: &mut Vector) -> Option<f64> {
        let [inside, outside] = self.map.project_on(&self.seen, direction, whitened);
        (self.rank == direction.len() || Span::negligible(outside, direction.dot(direction))).then_some(inside)
    }

    /// Whether the data can estimate each of `rows`.
    pub fn estimable(&self, rows: &Rows) -> Vec<bool> {
        let mut scratch = Vector::zeros(rows.dimension());
        let is_known = |row: usize| match rows.is_diagonal() {
            true => self.seen[row] > 0.0,
            false => self.rank == rows.dimension() || self.variance(&rows.row(row), &mut scratch).is_some(),
        };
        (0..rows.len()).map(is_known).collect()
    }

    /// V⁺y, from what [`Self::variance`] left.
    pub fn unwhiten(&self, whitened: &Vector, out: &mut Vector) {
        self.map.weighted_sum(whitened, out);
    }

    /// The residual sum of squares of a fit from [`Self::of`], and its degrees of freedom.
    /// `None` if there are none, or the sum is zero to rounding.
    pub fn residual_squares(&self, geometry: &Geometry, samples: &[Sample]) -> Option<(f64, f64)> {
        let (mut squares, mut size, mut count) = (0.0, 0.0, 0.0);
        for (Sample { arm, tally }, residual) in samples.iter().zip(self.residuals(geometry, samples)) {
            let scale = geometry.inverse_scales[*arm];
            squares += tally.spread * scale * scale + tally.size() * residual * residual;
            size += tally.size() * (tally.mean * scale).powi(2);
            count += tally.size();
        }
        (count > self.rank as f64 && squares > 1e-27 * size).then_some((squares, count - self.rank as f64))
    }

    /// Each sample's mean less its fitted value, in units of its noise scale.
    pub fn residuals(&self, geometry: &Geometry, samples: &[Sample]) -> Vec<f64> {
        let fitted = geometry.arms.projected(&self.parameter);
        samples.iter().map(|s| s.tally.mean * geometry.inverse_scales[s.arm] - fitted[s.arm]).collect()
    }
}
