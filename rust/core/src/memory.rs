//! What a sampling rule has learnt, as a list of words. One function both writes and reads a type, so the two agree.

use std::collections::BTreeMap;

use rand::{Rng, SeedableRng};

use crate::random::Random;

pub enum Tape<'a> {
    Writing(&'a mut Vec<u64>),
    /// Past its end it changes nothing.
    Reading(&'a [u64]),
}

pub trait Memory {
    /// Writes all that `self` has learnt, or reads it into a `self` that is new. Caches and scratch are left out.
    fn exchange(&mut self, tape: &mut Tape);
}

/// Names the fields that are a type's memory.
macro_rules! remembers {
    ($type:ty: $($field:tt),*) => {
        impl $crate::memory::Memory for $type {
            fn exchange(&mut self, _tape: &mut $crate::memory::Tape) {
                $($crate::memory::Memory::exchange(&mut self.$field, _tape);)*
            }
        }
    };
}
pub(crate) use remembers;

impl Memory for u64 {
    fn exchange(&mut self, tape: &mut Tape) {
        match tape {
            Tape::Writing(words) => words.push(*self),
            Tape::Reading(words) => *self = *words.split_off_first().unwrap_or(self),
        }
    }
}

macro_rules! through_a_word {
    ($($type:ty: $into:expr, $from:expr;)*) => {$(
        impl Memory for $type {
            fn exchange(&mut self, tape: &mut Tape) {
                let (into, from): (fn(&mut Self) -> u64, fn(u64) -> Self) = ($into, $from);
                let mut word = into(self);
                word.exchange(tape);
                *self = from(word);
            }
        }
    )*};
}

through_a_word! {
    f64: |it| it.to_bits(), f64::from_bits;
    usize: |it| *it as u64, |word| word as usize;
    i32: |it| *it as u64, |word| word as i32;
    bool: |it| u64::from(*it), |word| word > 0;
    // A stream goes on from a seed that it draws.
    Random: Random::next_u64, Random::seed_from_u64;
}

impl<A: Memory, B: Memory> Memory for (A, B) {
    fn exchange(&mut self, tape: &mut Tape) {
        self.0.exchange(tape);
        self.1.exchange(tape);
    }
}

/// Whether there is one follows from the settings.
impl<T: Memory> Memory for Option<T> {
    fn exchange(&mut self, tape: &mut Tape) {
        self.iter_mut().for_each(|it| it.exchange(tape));
    }
}

impl<T: Memory> Memory for Box<T> {
    fn exchange(&mut self, tape: &mut Tape) {
        (**self).exchange(tape);
    }
}

impl<T: Memory + Default> Memory for Vec<T> {
    fn exchange(&mut self, tape: &mut Tape) {
        let mut len = self.len();
        len.exchange(tape);
        self.resize_with(len, T::default);
        self.iter_mut().for_each(|it| it.exchange(tape));
    }
}

impl<Key: Memory + Default + Ord, T: Memory + Default> Memory for BTreeMap<Key, T> {
    fn exchange(&mut self, tape: &mut Tape) {
        let mut entries: Vec<_> = std::mem::take(self).into_iter().collect();
        entries.exchange(tape);
        self.extend(entries);
    }
}
