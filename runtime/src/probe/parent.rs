//! Hands an open call to another thread.

use super::thread::{Frame, Needs, Role, Thread, Tracing};
use crate::clock::Tick;
use crate::log::{CallId, Event};
use crate::os::KeepErrno;
use crate::tree::Node;

/// What another thread needs in order to work for a call.
pub(crate) struct SharedCall {
    id: CallId,
    node: &'static Node,
    is_warmup: bool,
    /// Whether it or a caller is timed on the GPU.
    is_timed: bool,
    is_logged: bool,
}

impl Thread {
    /// The ledger keeps the innermost call open until [`unshare`](Self::unshare).
    pub(crate) fn share(&mut self) -> Option<SharedCall> {
        self.notice_lapse();
        let Frame { node, is_warmup, needs, role, .. } = self.frames.last()?;
        let (node, is_warmup) = (*node, *is_warmup);
        let is_timed = needs.events_on != 0 || needs.tracing != Tracing::No;
        let is_logged = is_timed || !matches!(role, Role::Counted);
        let id = self.next_id();
        if is_logged {
            self.presence.note_help();
            self.log.write(Tick::now(), Event::Shared(id));
        }
        Some(SharedCall { id, node, is_warmup, is_timed, is_logged })
    }

    pub(crate) fn unshare(&mut self, call: &SharedCall) {
        if call.is_logged {
            self.log.write(Tick::now(), Event::Unshared(call.id));
        }
    }

    /// Returns the id that ends this thread's work for the call.
    pub(crate) fn help(&mut self, call: &SharedCall) -> CallId {
        let id = self.next_id();
        let tracing = if call.is_timed { Tracing::ForGpuTime } else { Tracing::No };
        let role = if call.is_logged {
            self.log.write(Tick::now(), Event::Help { until_end_of: id, shared: call.id });
            Role::Logged
        } else {
            Role::Counted
        };
        self.notice_lapse();
        let is_watched = call.is_timed && self.shared.watching().is_some();
        if is_watched {
            let _errno = KeepErrno::new();
            self.hold_watch();
        }
        let needs =
            Needs { events_on: 0, tracing, is_watched: is_watched || self.needs().is_watched };
        self.push(Frame { id, node: call.node, is_warmup: call.is_warmup, needs, role });
        id
    }
}
