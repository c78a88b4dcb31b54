//! Whether a call is part of a warm-up.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Phase {
    /// It is its function's very first call.
    pub(crate) is_first: bool,
    /// It is among its function's first `warmup` calls.
    pub(crate) is_own_warmup: bool,
    /// Its caller is warming up.
    pub(crate) inherited: bool,
}

impl Phase {
    #[inline]
    pub(crate) fn is_warmup(self) -> bool {
        self.is_own_warmup || self.inherited
    }
}
