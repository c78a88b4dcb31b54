//! Waits whose end is not known when they are queued.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::clock::real_now;

/// What the host sets to end a polling kernel, and what the kernel sets if it gives up.
pub type Flags = [AtomicU64; 2];

/// Holds back the work behind it, and opens once. Gates are never freed, so moments can be copied.
pub struct Gate {
    is_open: AtomicBool,
    kind: Kind,
}

enum Kind {
    Manual,
    Polling { flags: &'static Flags, deadline: u64 },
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

    /// One that waits for the host to set a flag, until `deadline` on the real clock.
    pub fn polling(flags: &'static Flags, deadline: u64) -> &'static Self {
        Self::new(Kind::Polling { flags, deadline })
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
            Kind::Polling { flags: [stop, _], .. } if stop.load(Acquire) != 0 => true,
            Kind::Polling { flags: [_, gave_up], deadline } => {
                let is_late = real_now() > deadline;
                gave_up.fetch_or(is_late.into(), Release);
                is_late
            }
            Kind::Both(earlier, later) => later.is_open() && earlier.is_open(),
        };
        if has_opened {
            self.open();
        }
        has_opened
    }
}
