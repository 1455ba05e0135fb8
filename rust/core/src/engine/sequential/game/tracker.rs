//! Turns weights into pulls (Garivier and Kaufmann, 2016).

use serde::{Deserialize, Serialize};

use crate::engine::sequential::Estimator;
use crate::linalg::Vector;
use crate::linalg::simd::*;
use crate::memory::remembers;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tracking {
    /// Follow the sum of the weights.
    C,
    /// Follow the present weights.
    D,
}

#[derive(Clone, Debug)]
pub struct Tracker {
    tracking: Tracking,
    /// W. It starts at the counts of the first round.
    pub targets: Vector,
    /// What they become if the last pull that was proposed is made.
    proposed: Vector,
    started: bool,
    lifted: Vector,
}

remembers!(Tracker: targets, started);

impl Tracker {
    pub fn new(tracking: Tracking, arms: usize) -> Self {
        let zeros = Vector::zeros(arms);
        Self { tracking, targets: zeros.clone(), proposed: zeros.clone(), started: false, lifted: zeros }
    }

    /// The pull for weights that sum to 1.
    pub fn track(&mut self, estimator: &Estimator, weights: &Vector) -> usize {
        let arm = vectorized!(simd => self.propose_in(simd, estimator, weights, 1.0, 0.0));
        self.accept();
        arm
    }

    /// The pull for the weights `scale * weights + floor`, which sum to 1. They count once it is accepted.
    #[inline(always)]
    pub fn propose_in<C: Cpu>(
        &mut self,
        cpu: C,
        estimator: &Estimator,
        weights: &Vector,
        scale: f64,
        floor: f64,
    ) -> usize {
        self.start(estimator);
        let (mut least, samples) = (Least::new(cpu), estimator.round() - 1.0);
        let blocks = self
            .targets
            .part(cpu)
            .iter()
            .zip(self.proposed.part_mut(cpu))
            .zip(weights.part(cpu))
            .zip(estimator.counts.part(cpu));
        for (block, (((old, target), weight), count)) in blocks.enumerate() {
            let (weight, real) = (weight.load(cpu).mul_add(scale, floor), within(cpu, block, weights.len()));
            target.store(old.load(cpu) + weight);
            let (aim, eligible) = match self.tracking {
                Tracking::C => (target.load(cpu), real),
                Tracking::D => (weight * samples, real & weight.simd_gt(0.0)),
            };
            least.offer(indexes(cpu, block), count.load(cpu) - aim, eligible);
        }
        // Without this the compiler sinks the search below the caller's other work, and the next round waits for it.
        std::hint::black_box(least.finish(cpu).0)
    }

    #[inline(always)]
    pub fn accept(&mut self) {
        std::mem::swap(&mut self.targets, &mut self.proposed);
    }

    #[inline(always)]
    pub fn start(&mut self, estimator: &Estimator) {
        if !self.started {
            self.targets.copy_from_slice(&estimator.counts);
            self.started = true;
        }
    }

    /// Tracks with forced exploration, which keeps every count above about √t.
    pub fn track_forced(&mut self, estimator: &Estimator, weights: &Vector) -> usize {
        let (arms, samples) = (weights.len() as f64, estimator.total as f64);
        if self.tracking == Tracking::D {
            let (tracked, rarest) = (self.track(estimator, weights), estimator.counts.argmin());
            return if estimator.counts[rarest] < samples.sqrt() - arms / 2.0 { rarest } else { tracked };
        }
        // The weights max(floor, w − shift) sum to 1; each pass can only raise the shift.
        let (floor, mut shift) = (0.5 / (arms * arms + samples).sqrt(), 0.0);
        loop {
            let above = weights.iter().filter(|&weight| weight - shift > floor);
            let (free, mass) = above.fold((0.0, 0.0), |(free, mass), weight| (free + 1.0, mass + weight));
            let next = (mass + (arms - free) * floor - 1.0) / free;
            if next <= shift {
                break;
            }
            shift = next;
        }
        let mut lifted = std::mem::take(&mut self.lifted);
        lifted.iter_mut().zip(weights.iter()).for_each(|(lifted, weight)| *lifted = (weight - shift).max(floor));
        let arm = self.track(estimator, &lifted);
        self.lifted = lifted;
        arm
    }
}
