//! Measurements in batches: those asked for, those still out, and those that came back.

use super::Sample;

/// (arm, number of measurements), with each arm at most once.
pub type Request = (usize, u64);

pub fn size_of(batch: &[Request]) -> u64 {
    batch.iter().fold(0, |size, request| size.saturating_add(request.1))
}

/// Adds `more` to a list that is sorted by arm.
pub fn merge(requests: &mut Vec<Request>, more: &[Request]) {
    let known = requests.len();
    for &(arm, count) in more {
        match requests[..known].binary_search_by_key(&arm, |request| request.0) {
            Ok(at) => requests[at].1 += count,
            Err(_) => requests.push((arm, count)),
        }
    }
    if !requests[known.saturating_sub(1)..].is_sorted_by(|left, right| left.0 < right.0) {
        requests.sort();
        requests.dedup_by(|next, kept| next.0 == kept.0 && (kept.1 += next.1, true).1);
    }
}

/// The count of `arm` in a list that is sorted by arm.
pub fn requested(requests: &[Request], arm: usize) -> u64 {
    requests.binary_search_by_key(&arm, |request| request.0).map_or(0, |at| requests[at].1)
}

/// The requests of a vector of counts.
pub fn requests(counts: &[u64]) -> Vec<Request> {
    counts.iter().copied().enumerate().filter(|&(_, count)| count > 0).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Asked,
    /// Not asked for, but the counts were fixed before any of the values was seen.
    FixedDesign,
    /// The counts may have followed the values.
    Adaptive,
    /// The question or the model was chosen after the values were seen, so they are evidence under no test.
    Foreknown,
}

impl Origin {
    /// Whether the counts, and the comparisons, were fixed before the values.
    pub fn is_planned(self) -> bool {
        matches!(self, Self::Asked | Self::FixedDesign)
    }
}

/// What has been asked for and has not yet become evidence.
#[derive(Clone, Copy, Default)]
pub struct Outstanding<'a> {
    /// Per arm; empty when nothing is out.
    pub counts: &'a [u64],
    /// The batches that the user has handled so far, answered or not.
    pub batches: u64,
}

/// A complete batch.
#[derive(Clone, Debug)]
pub struct Observations {
    pub origin: Origin,
    /// In the order of the arms.
    pub samples: Vec<Sample>,
    /// The numbers that were reported: a total with no sum of squares is one.
    pub readings: u64,
    /// The measurements that were given up, and the share of each arm in a period of traffic.
    pub dropped: Vec<Request>,
    pub shares: Option<Vec<f64>>,
}

impl Observations {
    pub fn new(origin: Origin) -> Self {
        Self { origin, samples: Vec::new(), readings: 0, dropped: Vec::new(), shares: None }
    }
}

pub fn count_of(samples: &[Sample]) -> u64 {
    samples.iter().map(|sample| sample.tally.count).sum()
}
