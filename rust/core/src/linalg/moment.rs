//! hₐ = Σₓ weightₓ·⟨a,V⁻¹yₓ⟩² for every arm: how much a pull would help a weighted set of directions.

use super::gram::Picker;
use super::rows::Layout;
use super::simd::*;
use super::single::Single;
use super::{Factor, Rows, Symmetric, Vector};

#[derive(Clone, Debug)]
pub struct Moment {
    matrix: Symmetric,
    /// The vectors V⁻¹y that have weight, and those weights.
    solutions: Vec<Block>,
    weights: Vector,
    picker: Picker,
    single: Single,
    direction: Vector,
    solved: Vector,
}

impl Moment {
    pub fn new(arms: &Rows) -> Self {
        let zeros = Vector::zeros(arms.dimension());
        let (matrix, weights) = (Symmetric::new(arms), Vector::default());
        Self {
            matrix,
            solutions: Vec::new(),
            weights,
            picker: Picker::default(),
            single: Single::default(),
            direction: zeros.clone(),
            solved: zeros,
        }
    }

    /// For the directions `centre − slope·row`. Writes h, and returns Σ weightₓ·‖yₓ‖²_{V⁻¹}.
    /// h is only as exact as the factor's rough norms are.
    pub fn gradients(
        &mut self,
        factor: &Factor,
        arms: &Rows,
        (rows, centre, slope): (&Rows, &Vector, f64),
        weights: &Vector,
        out: &mut Vector,
    ) -> f64 {
        let mut mean = 0.0;
        if let Layout::Diagonal(entries) = &rows.layout {
            // Coordinate a of a direction is that of the centre, unless its row is a.
            let total = weights.sum();
            for (arm, squares) in self.direction.iter_mut().enumerate() {
                let changed = centre[arm] - slope * entries[arm];
                *squares =
                    (total - weights[arm]).max(0.0) * centre[arm] * centre[arm] + weights[arm] * changed * changed;
            }
            factor.solve(&self.direction, &mut self.solved);
            factor.solve(&self.solved, &mut self.matrix.diagonal);
            mean = self.solved.sum();
        } else {
            let mut count = 0;
            self.matrix.diagonal.blocks.fill(Block::default());
            self.solutions.clear();
            self.weights.resize(weights.len());
            vectorized!(simd => for (block, values) in weights.blocks.iter().enumerate() {
                for index in marked(block, values.load(simd).simd_gt(0.0)) {
                    rows.combine_in(simd, [(index, -slope)], &mut self.direction);
                    add_scaled(simd, &mut self.direction.blocks, 1.0, &centre.blocks);
                    mean += weights[index] * factor.solve(&self.direction, &mut self.solved);
                    if arms.is_diagonal() {
                        self.matrix.add_outer_in(simd, weights[index], &self.solved);
                    } else {
                        self.solutions.extend(self.solved.blocks.iter().copied());
                        self.weights[count] = weights[index];
                        count += 1;
                    }
                }
            });
            if !arms.is_diagonal() {
                flat_mut(&mut self.weights.blocks)[count..count.next_multiple_of(LANES)].fill(0.0);
                self.matrix.set_gram(&self.solutions, &self.weights.blocks[..count.div_ceil(LANES)], &mut self.picker);
            }
        }
        if factor.single.is_current {
            self.direction.fill(0.0);
            self.matrix.rough_quadratic_forms(arms, &mut self.single, &self.direction, out);
        } else {
            self.matrix.quadratic_forms(arms, out);
        }
        mean
    }
}
