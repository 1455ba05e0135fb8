//! The choice of instruction set, and of the sizes that are constants in the code that runs.

use std::marker::PhantomData;
use std::sync::LazyLock;

use fearless_simd::Level;

use super::simd::*;

/// The matrix kernels take this many rows at a time.
pub const QUAD: usize = 4;

/// The best instruction set on offer, unless `LEPSBAI_FAST_SIMD` caps it at `avx2` or `baseline`.
pub static LEVEL: LazyLock<Level> = LazyLock::new(|| {
    let best = Level::new();
    match std::env::var("LEPSBAI_FAST_SIMD").as_deref() {
        #[cfg(feature = "scalar")]
        Ok("scalar") => Level::fallback(),
        Ok("baseline") => Level::baseline(),
        #[cfg(target_arch = "x86_64")]
        Ok("avx2") => best.as_avx2().map_or(best, Level::Avx2),
        _ => best,
    }
});

/// Compiles the body once per instruction set and runs the chosen one. Whatever the body calls with
/// `simd` must be `#[inline(always)]`, closures included, or it loses the instruction set. In the unit tests
/// the largest kernels do lose it, since their hundreds of copies would take minutes to compile.
macro_rules! vectorized {
    ($simd:pat => $body:expr) => {
        vectorized!($simd = std::convert::identity => $body)
    };
    ($cpu:pat = $of:expr => $body:expr) => {
        fearless_simd::dispatch!(*$crate::linalg::simd::LEVEL, token => {
            let cpu = $of(token);
            $crate::linalg::simd::apart(cpu, #[inline(always)] || { let $cpu = cpu; $body })
        })
    };
}
pub(crate) use vectorized;

pub fn instruction_set() -> String {
    let level = format!("{:?}", vectorized!(simd => simd.level())).to_lowercase();
    level.split('(').next().unwrap_or_default().to_owned()
}

/// Keeps the baseline's copy of a body out of the caller, whose frame it would swell for every instruction set.
#[inline(always)]
pub fn apart<C: Cpu, R>(_: C, body: impl FnOnce() -> R) -> R {
    #[inline(never)]
    fn call<R>(body: impl FnOnce() -> R) -> R {
        body()
    }
    if const { !C::IS_FALLBACK } {
        body()
    } else if const { C::DEPTH == 0 } {
        call(body)
    } else {
        unreachable!("the baseline has no constant sizes")
    }
}

/// An instruction set, and what is known of the sizes at compile time. Constants unroll the loops.
pub trait Cpu: Copy {
    type Simd: Simd;
    /// A block, or the half of it that is in use.
    type Lanes: Lanes<Self::Simd>;
    /// d, rounded up; 0 for any.
    const DEPTH: usize = 0;
    /// Whether the arms and the answers each fit in one [`Self::Lanes`].
    const IS_SMALL: bool = false;
    /// AVX-512 has registers for 32 blocks; the other instruction sets for 8 or 16.
    const HAS_ROOM: bool = <Self::Simd as Simd>::f64s::LEN == LANES;
    /// Few processors have only x86's baseline, so it gets the code for any size alone.
    const IS_FALLBACK: bool = cfg!(target_arch = "x86_64") && <Self::Simd as Simd>::f64s::LEN <= 2;

    fn simd(self) -> Self::Simd;

    /// The coordinates to work on. Those past `dimension` are padding.
    #[inline(always)]
    fn depth(self, dimension: usize) -> usize {
        if Self::DEPTH > 0 { Self::DEPTH } else { dimension }
    }

    /// The blocks that hold them.
    #[inline(always)]
    fn width(self, dimension: usize) -> usize {
        self.depth(dimension).div_ceil(LANES)
    }

    /// How many rows of a matrix a kernel takes at once, from the start of a quad; 0 if they went with the last.
    #[inline(always)]
    fn height(self, top: usize, dimension: usize) -> usize {
        match self.depth(dimension) - top {
            _ if Self::HAS_ROOM && !top.is_multiple_of(LANES) => 0,
            ..=2 => 2,
            5.. if Self::HAS_ROOM => LANES,
            _ => QUAD,
        }
    }
}

impl<S: Simd> Cpu for S {
    type Simd = S;
    type Lanes = f64x8<S>;

    #[inline(always)]
    fn simd(self) -> S {
        self
    }
}

#[derive(Clone, Copy)]
pub struct Fixed<S, V, const DEPTH: usize, const IS_SMALL: bool>(S, PhantomData<V>);

impl<S, V, const DEPTH: usize, const IS_SMALL: bool> Fixed<S, V, DEPTH, IS_SMALL> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self(simd, PhantomData)
    }
}

impl<S: Simd, V: Lanes<S>, const DEPTH: usize, const IS_SMALL: bool> Cpu for Fixed<S, V, DEPTH, IS_SMALL> {
    type Simd = S;
    type Lanes = V;
    const DEPTH: usize = DEPTH;
    const IS_SMALL: bool = IS_SMALL;

    #[inline(always)]
    fn simd(self) -> S {
        self.0
    }
}

/// Which copy of the code a problem runs.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub quads: usize,
    pub small: Option<Small>,
}

/// At most so many dimensions, by at most so many arms and answers.
#[derive(Clone, Copy, Debug)]
pub enum Small {
    TwoByFour,
    TwoByEight,
    FourByFour,
    FourByEight,
}

impl Size {
    pub const ANY: Self = Self { quads: usize::MAX, small: None };

    pub fn of(dimension: usize, rows: usize) -> Self {
        fn is_fallback<C: Cpu>(_: C) -> bool {
            C::IS_FALLBACK
        }
        let small = match (dimension, rows) {
            _ if vectorized!(simd => is_fallback(simd)) => return Self::ANY,
            (..=2, ..=4) => Some(Small::TwoByFour),
            (..=2, ..=8) => Some(Small::TwoByEight),
            (..=4, ..=4) => Some(Small::FourByFour),
            (..=4, ..=8) => Some(Small::FourByEight),
            _ => None,
        };
        Self { quads: dimension.div_ceil(QUAD), small }
    }
}

/// [`vectorized`], with a constant [`Cpu::DEPTH`] if the [`Size`] has few dimensions.
macro_rules! with_depth {
    ($size:expr, $cpu:ident => $body:expr) => {
        with_depth!($size, $cpu => $body; 1 2 3 4 5 6)
    };
    ($size:expr, $cpu:ident => $body:expr; $($quads:literal)*) => {
        match $size.quads {
            $($quads => vectorized!($cpu = Fixed::<_, f64x8<_>, { $quads * QUAD }, false>::new => $body),)*
            _ => vectorized!($cpu => $body),
        }
    };
}
pub(crate) use with_depth;

/// [`vectorized`], and once more for each [`Small`] size. Other sizes may go to code of their own.
macro_rules! specialized {
    ($size:expr, $cpu:ident => $body:expr) => {
        specialized!($size, $cpu => $body, vectorized!($cpu => $body))
    };
    ($size:expr, $cpu:ident => $body:expr, $otherwise:expr) => {
        match $size.small {
            Some(Small::TwoByFour) => vectorized!($cpu = Fixed::<_, f64x4<_>, 2, true>::new => $body),
            Some(Small::TwoByEight) => vectorized!($cpu = Fixed::<_, f64x8<_>, 2, true>::new => $body),
            Some(Small::FourByFour) => vectorized!($cpu = Fixed::<_, f64x4<_>, 4, true>::new => $body),
            Some(Small::FourByEight) => vectorized!($cpu = Fixed::<_, f64x8<_>, 4, true>::new => $body),
            None => $otherwise,
        }
    };
}
pub(crate) use specialized;

/// Calls a matrix kernel whose first two parameters are `C` and the widest [`Lanes`] that pay.
macro_rules! widest {
    ($kernel:ident::<$cpu:ident>($($argument:expr),*)) => {
        if const { $cpu::HAS_ROOM && ($cpu::DEPTH == 0 || $cpu::DEPTH > QUAD) } {
            $kernel::<$cpu, f64x8<$cpu::Simd>>($($argument),*)
        } else {
            $kernel::<$cpu, f64x4<$cpu::Simd>>($($argument),*)
        }
    };
}
pub(crate) use widest;

/// A loop to a constant of at most 8. Left to itself, the compiler keeps a long one rolled, and its sums in memory.
macro_rules! unrolled {
    ($index:ident < $end:expr => $body:expr) => {
        unrolled!($index < $end => $body; 0 1 2 3 4 5 6 7)
    };
    ($index:ident < $end:expr => $body:expr; $($step:literal)*) => {$(
        if const { $step < $end } {
            let $index: usize = const { if $step < $end { $step } else { 0 } };
            $body
        }
    )*};
}
pub(crate) use unrolled;

/// A loop over the first row of each quad, which is unrolled if the depth is a constant.
macro_rules! for_quads {
    ($cpu:ident, $top:ident < $dimension:expr => $body:expr) => {
        unrolled!(quad < $cpu::DEPTH.div_ceil(QUAD) => { let $top = quad * QUAD; $body }; 0 1 2 3 4 5);
        if const { $cpu::DEPTH == 0 } {
            for quad in 0..$dimension.div_ceil(QUAD) {
                let $top = quad * QUAD;
                $body
            }
        }
    };
}
pub(crate) use for_quads;
