//! Picks a few of the launches outside timed calls to be traced, so that their share is known.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use super::thread::Thread;
use crate::clock::Tick;
use crate::cuda::cupti::WorkKind;
use crate::log::Event;
use crate::os::KeepErrno;
use crate::settings::settings;
use crate::{limits, os};

/// For each kind of work, how many launches there have been and which is to be traced next.
#[derive(Default)]
pub(super) struct OutsideLaunches(FxHashMap<WorkKind, (u64, u64)>);

impl Thread {
    /// Counts a launch in no call of this thread's. The gaps grow about fourfold.
    pub(super) fn is_outside_launch_due(&mut self, kind: WorkKind) -> bool {
        if !self.shared.is_started.load(Relaxed) || self.shared.budget.is_exceeded() {
            return false;
        }
        let _errno = KeepErrno::new();
        if self.outside.0.is_empty() && !(self.has_called && settings().timeline) {
            self.log.write(Tick::default(), Event::ThreadName(Arc::from(os::thread_name())));
        }
        let (is_helping, kinds) = (self.seems_to_be_helping(), &mut self.outside.0);
        if kinds.len() >= limits::KERNEL_NAMES {
            return false;
        }
        let (launches, next) = kinds.entry(kind).or_default();
        *launches += 1;
        // A helper's launches are its caller's to trace, but it may be no helper.
        let is_due = *launches > *next && (*next == 0 || !is_helping);
        if is_due {
            *next = self.random.u64(*launches * 3..*launches * 5) - 2;
        }
        is_due
    }
}
