//! The one way for anything to leave a thread: a ring of entries that the ledger reads.

mod entry;
mod graph;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Mutex;

use rtrb::{Consumer, Producer, PushError, RingBuffer};

pub(crate) use entry::{
    Amounts, Begin, Blocking, CallId, End, Entry, Event, Idle, Lapse, Launch, Method, Opening,
    Replay, ThreadId, Wait,
};
pub(crate) use graph::{CapturedCall, Executable, ExecutableNode, NodeKind};

use crate::clock::Tick;
use crate::sync::lock;

/// Enough for what a thread logs between two rounds of the worker.
const ENTRIES: usize = 4096;

/// A thread's end of its ring. `M` is a pair of markers.
pub(crate) struct Writer<M> {
    ring: Producer<Entry<M>>,
    /// Has the rings read, without calling the driver.
    make_room: fn(),
}

impl<M> Writer<M> {
    #[inline]
    pub(crate) fn write(&mut self, at: Tick, event: Event<M>) {
        if let Err(PushError::Full(entry)) = self.ring.push(Entry { at, event }) {
            self.write_when_full(entry);
        }
    }

    #[cold]
    fn write_when_full(&mut self, mut entry: Entry<M>) {
        loop {
            (self.make_room)();
            match self.ring.push(entry) {
                Ok(()) => return,
                Err(PushError::Full(refused)) => entry = refused,
            }
        }
    }
}

type Ring<M> = (ThreadId, Consumer<Entry<M>>);

/// Hands out rings. They outlive their threads.
pub(crate) struct Logs<M> {
    /// Those that the [`Reader`] has yet to take over.
    opened: Mutex<Vec<Ring<M>>>,
    make_room: fn(),
}

impl<M> Logs<M> {
    pub(crate) fn new(make_room: fn()) -> Self {
        Self { opened: Mutex::default(), make_room }
    }

    pub(crate) fn open(&self, thread: ThreadId) -> Writer<M> {
        let (ring, reader) = RingBuffer::new(ENTRIES);
        let mut opened = lock(&self.opened);
        opened.push((thread, reader));
        // Short-lived threads never fill theirs.
        let are_many = opened.len() >= 64;
        drop(opened);
        if are_many {
            (self.make_room)();
        }
        Writer { ring, make_room: self.make_room }
    }
}

/// The other end of every ring.
pub(crate) struct Reader<M>(Vec<Ring<M>>);

impl<M> Reader<M> {
    pub(crate) fn new() -> Self {
        Self(Vec::new())
    }

    /// Gives `take` every entry up to `now`, in order of time, with the next one of the same thread.
    ///
    /// Whatever caused an entry was written before it, so a cause never comes after its effect.
    pub(crate) fn read(
        &mut self,
        logs: &Logs<M>,
        now: Tick,
        mut take: impl FnMut(ThreadId, Entry<M>, &mut Following<M>),
    ) {
        self.0.append(&mut lock(&logs.opened));
        let next = |ring: &Consumer<Entry<M>>| {
            ring.peek().ok().map(|next| next.at).filter(|&at| at <= now)
        };
        let firsts = self.0.iter().enumerate();
        let mut waiting: BinaryHeap<_> =
            firsts.filter_map(|(place, (_, ring))| Some(Reverse((next(ring)?, place)))).collect();
        while let Some(Reverse((_, place))) = waiting.pop() {
            let until = waiting.peek().map_or(now, |other| other.0.0);
            let (thread, ring) = &mut self.0[place];
            // Entries that have no time could come for ever.
            let mut left = ENTRIES;
            while left > 0
                && next(ring).is_some_and(|at| at <= until)
                && let Ok(entry) = ring.pop()
            {
                take(*thread, entry, &mut Following(ring));
                left -= 1;
            }
            waiting.extend(next(ring).filter(|_| left > 0).map(|at| Reverse((at, place))));
        }
        self.0.retain(|(_, ring)| !(ring.is_abandoned() && ring.is_empty()));
    }
}

/// What comes next in one thread's ring.
pub(crate) struct Following<'a, M>(&'a mut Consumer<Entry<M>>);

impl<M> Following<'_, M> {
    /// Takes the next entry if `pick` gives anything for it.
    #[inline]
    pub(crate) fn take<T>(&mut self, pick: impl FnOnce(&Entry<M>) -> Option<T>) -> Option<T> {
        let picked = pick(self.0.peek().ok()?)?;
        // This drops it where it lies.
        self.0.read_chunk(1).ok()?.commit_all();
        Some(picked)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_come_in_order_of_time_and_later_ones_wait() {
        let (logs, mut reader) = (Logs::<()>::new(|| unreachable!()), Reader::new());
        for (thread, times) in [(1, [1, 4, 5]), (2, [2, 3, 9])] {
            let mut writer = logs.open(ThreadId(thread));
            for at in times {
                writer.write(Tick(at), Event::ThreadEnds);
            }
        }
        let mut read = |now| {
            let mut seen = Vec::new();
            reader.read(&logs, Tick(now), |thread, entry, _| seen.push((thread.0, entry.at.0)));
            (seen, reader.0.len())
        };
        assert_eq!(read(5), (vec![(1, 1), (2, 2), (2, 3), (1, 4), (1, 5)], 1));
        assert_eq!(read(9), (vec![(2, 9)], 0));
    }
}
