//! The span of some vectors, found with pivoting, and coordinates in it.

use nalgebra::DMatrix;

use super::simd::*;
use super::{Factor, Rows, Vector};
use crate::error::Result;
use crate::interrupt;
use crate::random::phase;

/// A vector that leaves less than this share of its length outside a span lies in it.
const TOLERANCE: f64 = 1e-11;
/// A sample has this many vectors for each dimension, and is taken from at least four times as many.
const SAMPLED: usize = 12;

#[derive(Clone, Debug, Default)]
pub struct Span {
    /// Orthonormal.
    basis: Vec<Vector>,
    /// The vectors that were picked to make the basis: a well-conditioned subset.
    pub pivots: Vec<usize>,
}

impl Span {
    pub fn of(vectors: &[Vector]) -> Result<Self> {
        Self::within(vectors, TOLERANCE)
    }

    /// Gram-Schmidt that always takes the vector furthest from the span so far. Lengths do not matter.
    pub fn within(vectors: &[Vector], tolerance: f64) -> Result<Self> {
        let mut rest: Vec<Vector> = vectors.to_vec();
        let mut lengths = Vector::zeros(rest.len());
        for (vector, length) in rest.iter_mut().zip(lengths.iter_mut()) {
            *length = f64::from(normalise(vector));
        }
        let dimension = vectors.first().map_or(0, |vector| vector.len());
        let mut span = Self { basis: Vec::with_capacity(dimension), pivots: Vec::with_capacity(dimension) };
        while span.rank() < dimension && lengths.largest() > tolerance * tolerance {
            interrupt::spend(rest.len() * dimension)?;
            let pivot = lengths.argmax();
            // A second pass restores the orthogonality that cancellation took.
            let mut direction = span.residual(&rest[pivot]);
            normalise(&mut direction);
            vectorized!(simd => for (vector, length) in rest.iter_mut().zip(lengths.iter_mut()) {
                let along = dot(simd, &vector.blocks, &direction.blocks);
                add_scaled(simd, &mut vector.blocks, -along, &direction.blocks);
                *length = dot(simd, &vector.blocks, &vector.blocks);
            });
            span.basis.push(direction);
            span.pivots.push(pivot);
        }
        Ok(span)
    }

    /// The span of very many vectors from a sample, whose own `pivots` it has. `None` if the sample misses a direction.
    pub fn of_sample(vectors: &[Vector], tolerance: f64) -> Result<Option<Self>> {
        if !are_many(vectors) {
            return Ok(None);
        }
        let (dimension, place) = (vectors[0].len(), |at| (phase(0, at) * vectors.len() as f64) as usize);
        let span =
            Self::within(&Vec::from_iter((0..SAMPLED * dimension).map(|at| vectors[place(at)].clone())), tolerance)?;
        let normals = span.complement(dimension)?;
        interrupt::spend(vectors.len() * dimension * normals.len())?;
        let outside = |vector: &Vector| normals.iter().map(|normal| normal.dot(vector).powi(2)).sum::<f64>();
        Ok(vectors.iter().all(|it| outside(it) <= tolerance * tolerance * it.dot(it)).then_some(span))
    }

    pub fn rank(&self) -> usize {
        self.basis.len()
    }

    /// Takes in one more vector; false if it was inside already.
    pub fn extend(&mut self, vector: &Vector) -> bool {
        let mut direction = self.residual(&self.residual(vector));
        let is_new = self.rank() < vector.len() && !Self::negligible(direction.dot(&direction), vector.dot(vector));
        if is_new {
            normalise(&mut direction);
            self.basis.push(direction);
        }
        is_new
    }

    /// The part of `vector` outside the span.
    pub fn residual(&self, vector: &Vector) -> Vector {
        let mut rest = vector.clone();
        vectorized!(simd => for direction in &self.basis {
            let along = dot(simd, &rest.blocks, &direction.blocks);
            add_scaled(simd, &mut rest.blocks, -along, &direction.blocks);
        });
        rest
    }

    /// Whether a part of squared length `outside` is mere rounding in a vector of squared length `whole`.
    #[inline(always)]
    pub fn negligible(outside: f64, whole: f64) -> bool {
        outside <= TOLERANCE * TOLERANCE * whole
    }

    /// An orthonormal basis of what lies outside the span.
    pub fn complement(&self, dimension: usize) -> Result<Vec<Vector>> {
        if self.rank() == dimension {
            return Ok(Vec::new());
        }
        let mut whole = self.clone();
        let mut outside = Vector::from_fn(dimension, |i| 1.0 - self.basis.iter().map(|b| b[i] * b[i]).sum::<f64>());
        while whole.rank() < dimension {
            interrupt::spend(dimension * dimension)?;
            let axis = outside.argmax();
            let mut direction = whole.residual(&whole.residual(&Vector::from_fn(dimension, |i| f64::from(i == axis))));
            normalise(&mut direction);
            outside.iter_mut().zip(direction.iter()).for_each(|(outside, entry)| *outside -= entry * entry);
            whole.basis.push(direction);
        }
        Ok(whole.basis.split_off(self.rank()))
    }

    /// [`Self::whitening`] by a Cholesky factorisation, which is many times quicker. `None` unless there are more
    /// vectors than dimensions, and they are far from dependent.
    pub fn quick_whitening(vectors: &[Vector]) -> Result<Option<Vec<Vector>>> {
        let dimension = vectors.first().map_or(0, |vector| vector.len());
        if vectors.len() <= dimension {
            return Ok(None);
        }
        interrupt::spend(vectors.len() * dimension * dimension)?;
        let table = Rows::from_fn(vectors.len(), dimension, |index, row| row.copy_from_slice(&vectors[index]));
        let factor = Factor::of(&table, &Vector::filled(vectors.len(), 1.0), 0.0);
        let axes: Vec<Vector> = (0..dimension).filter(|_| factor.is_definite()).map(|axis| factor.axis(axis)).collect();
        // The product of the two traces bounds the condition number, and is d² at best.
        let trace = |rows: &[Vector]| rows.iter().map(|row| row.dot(row)).sum::<f64>();
        Ok((factor.is_definite() && trace(vectors) * trace(&axes) < 1e5 + 100.0 * (dimension * dimension) as f64)
            .then_some(axes))
    }

    /// The rows of a map M, one per dimension of the span, such that the vectors' images have Σ vvᵀ = I.
    /// With as many vectors as dimensions, the images are the unit vectors, in order.
    pub fn whitening(&self, vectors: &[Vector]) -> Result<Vec<Vector>> {
        let Some(dimension) = self.basis.first().map(|direction| direction.len()) else {
            return Ok(Vec::new());
        };
        let mut map = self.basis.clone();
        if are_many(vectors) {
            let basis = Rows::from_fn(map.len(), dimension, |index, row| row.copy_from_slice(&map[index]));
            if let Some(axes) = Self::quick_whitening(&Vec::from_iter(vectors.iter().map(|it| basis.projected(it))))? {
                axes.iter().zip(&mut map).for_each(|(axis, row)| basis.weighted_sum(axis, row));
                return Ok(map);
            }
        }
        let table = Rows::from_fn(vectors.len(), dimension, |index, row| row.copy_from_slice(&vectors[index]));
        // Gram-Schmidt on the columns, twice over, with every step mirrored in the map.
        let mut columns: Vec<Vector> = map.iter().map(|direction| table.projected(direction)).collect();
        for next in 0..map.len() {
            interrupt::spend(4 * next * vectors.len())?;
            let (columns_done, [column, ..]) = columns.split_at_mut(next) else { unreachable!() };
            let (map_done, [row, ..]) = map.split_at_mut(next) else { unreachable!() };
            vectorized!(simd => for _ in 0..2 {
                for (earlier_column, earlier_row) in columns_done.iter().zip(&*map_done) {
                    let along = dot(simd, &column.blocks, &earlier_column.blocks);
                    add_scaled(simd, &mut column.blocks, -along, &earlier_column.blocks);
                    add_scaled(simd, &mut row.blocks, -along, &earlier_row.blocks);
                }
            });
            let scale = 1.0 / column.dot(column).sqrt();
            column.scale(scale);
            row.scale(scale);
        }
        if vectors.len() > map.len() {
            return Ok(map);
        }
        let square = |rows: &[Vector]| DMatrix::from_fn(rows.len(), rows[0].len(), |i, j| rows[i][j]);
        let rotated = square(&columns).transpose() * square(&map);
        Ok((0..map.len()).map(|i| Vector::from_fn(dimension, |j| rotated[(i, j)])).collect())
    }
}

/// Whether a pass over them all for each dimension would be slow.
fn are_many(vectors: &[Vector]) -> bool {
    vectors.len() >= 1000 && vectors.len() >= 4 * SAMPLED * vectors[0].len()
}

/// Scales to length 1; false for a zero vector.
fn normalise(vector: &mut Vector) -> bool {
    let length = vector.dot(vector).sqrt();
    if length > 0.0 {
        vector.scale(1.0 / length);
    }
    length > 0.0
}
