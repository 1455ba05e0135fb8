//! Lets a cache tell how the estimator has changed since the cache was filled.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Version(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    None,
    /// One rank-one step, which a cache can follow.
    Step,
    Other,
}

impl Version {
    /// The version after `change`.
    #[inline(always)]
    pub fn after(self, change: Change) -> Self {
        Self(self.0 + change as u64)
    }

    #[inline(always)]
    pub fn since(self, earlier: Self) -> Change {
        match self.0.wrapping_sub(earlier.0) {
            0 => Change::None,
            1 => Change::Step,
            _ => Change::Other,
        }
    }
}
