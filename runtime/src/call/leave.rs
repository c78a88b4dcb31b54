//! The end of a call: finds its frame, and files it at once if it has nothing to do with the GPU.

use super::frame::{Method, State};
use super::future::Polls;
use super::thread::Thread;
use crate::clock::Tick;
use crate::collect::HostCall;
use crate::process;
use crate::report::Reason;

/// Ends the call or the declaration that has this serial.
pub(super) fn end_call(serial: u64) {
    end(serial, None);
}

/// With `polls`, the serial is that of one poll of an async call.
#[inline(always)]
pub(super) fn end(serial: u64, polls: Option<&mut Polls>) {
    if process::is_forked_child() {
        return;
    }
    Thread::with(|thread| {
        match thread.frames.last() {
            Some(last) if last.serial == serial && last.state == State::Skipped => {
                thread.pop_frame();
            }
            Some(last) if last.serial == serial => thread.end_innermost(serial, polls),
            _ => thread.end_out_of_order(serial, polls),
        }
        thread.declared.remove(serial);
    });
}

impl Thread {
    #[inline(always)]
    pub(super) fn pop_frame(&mut self) {
        #[cfg(feature = "nvtx")]
        super::ranges::pop();
        self.frames.pop();
    }

    #[inline(never)]
    pub(super) fn end_innermost(&mut self, serial: u64, polls: Option<&mut Polls>) {
        let now = Tick::now();
        self.pop_frame();
        let Some(timing) = &self.timings.pop() else {
            return;
        };
        let reason = match timing.method {
            Method::Unmeasured(reason) => Some(reason),
            Method::Quiet if self.activity.since(timing.since).operations == 0 => {
                Some(Reason::NoGpuWork)
            }
            Method::Quiet | Method::Gpu => None,
        };
        let is_plain = polls.is_none() && self.name.is_none();
        let reason = reason.filter(|_| is_plain);
        match reason
            .and_then(|reason| HostCall::new(timing.ticket, now.since(timing.began), reason))
        {
            Some(call) => {
                self.places[timing.place].counters.add_running(-1);
                self.outbox.log(call);
            }
            None => self.post(serial, timing, polls, now),
        }
    }
}
