//! The one error type of the crate.

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum Error {
    /// Bad input. The text names the argument and its value.
    #[error("{0}")]
    Invalid(Box<str>),
    /// The hook of `with_hook` asked to stop.
    #[error("interrupted")]
    Interrupted,
}

pub type Result<T> = std::result::Result<T, Error>;

macro_rules! invalid {
    ($($message:tt)*) => { $crate::error::Error::Invalid(format!($($message)*).into()) };
}

/// Returns [`Error::Invalid`] unless the condition holds. A NaN fails any comparison, so it is refused too.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::invalid!($($message)*));
        }
    }};
}

pub(crate) use {invalid, require};
