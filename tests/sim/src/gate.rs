//! Waits whose end is not known when they are queued.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

/// Holds back the work behind it, and opens once. Gates are never freed, so moments can be copied.
pub struct Gate {
    is_open: AtomicBool,
    kind: Kind,
}

enum Kind {
    Manual,
    Both(&'static Gate, &'static Gate),
}

impl Gate {
    fn new(kind: Kind) -> &'static Self {
        Box::leak(Box::new(Self { is_open: AtomicBool::new(false), kind }))
    }

    /// One that waits for [`Self::open`].
    pub fn closed() -> &'static Self {
        Self::new(Kind::Manual)
    }

    /// What holds back work that waits for both.
    pub fn both(one: Option<&'static Self>, two: Option<&'static Self>) -> Option<&'static Self> {
        match [one, two].map(|gate| gate.filter(|gate| !gate.is_open())) {
            [Some(one), Some(two)] if !one.includes(two) => Some(Self::new(Kind::Both(one, two))),
            [one, two] => one.or(two),
        }
    }

    /// Looks only one step deep, which is enough to keep a loop of launches from piling up gates.
    fn includes(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
            || matches!(self.kind, Kind::Both(_, last) if std::ptr::eq(last, other))
    }

    pub fn open(&self) {
        self.is_open.store(true, Release);
    }

    pub fn is_open(&self) -> bool {
        if self.is_open.load(Acquire) {
            return true;
        }
        let has_opened = match self.kind {
            Kind::Manual => false,
            Kind::Both(earlier, later) => later.is_open() && earlier.is_open(),
        };
        if has_opened {
            self.open();
        }
        has_opened
    }
}
