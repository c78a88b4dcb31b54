//! The GPU's hardware queues, which streams share once more are busy than there are queues.
//!
//! Kernels of different streams pass each other in a queue. An event does not let them pass.

use crate::clock::Moment;
use crate::state::{Gpu, Handle};

const QUEUES: usize = 8;

/// Threads' virtual clocks differ, so both clocks must agree that `moment` is still to come.
fn is_ahead(moment: Moment, now: Moment) -> bool {
    moment.reading > now.reading && !moment.is_reached()
}

impl Gpu {
    /// As [`Self::ready`], for something that takes a place in a queue.
    pub fn ready_in_queue(&mut self, handle: Handle) -> Moment {
        let (ready, now) = (self.ready(handle), self.now());
        let stream = self.streams.get(handle);
        let (context, has_queue) = (stream.context, is_ahead(stream.tail, now));
        if has_queue || self.streams.0.len() <= QUEUES {
            return ready;
        }
        let mut busy: Vec<_> = self.streams.0.values_mut().collect();
        busy.retain(|other| other.context == context && is_ahead(other.tail, now));
        if busy.len() < QUEUES {
            return ready;
        }
        let events = busy.into_iter().map(|other| &mut other.last_event);
        let first = events.filter(|event| is_ahead(**event, now)).min_by_key(|event| event.reading);
        first.map_or(ready, |event| ready.max(std::mem::take(event)))
    }
}
