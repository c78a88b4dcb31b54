//! Hands the ledger what a script has made, all at once or in pieces.

use fastrand::Rng;

use super::{Script, stamp};
use crate::clock::{Moment, Tick};
use crate::cuda::StreamId;
use crate::cuda::cupti::Delivery;
use crate::log::ThreadId;
use crate::report::Report;

impl Script {
    /// Hands over the log, and nothing from the GPU.
    pub(crate) fn read_log(&mut self) -> &mut Self {
        self.give_entries(usize::MAX);
        self
    }

    pub(crate) fn give_records(&mut self, most: usize) -> &mut Self {
        let records = self.records.drain(..most.min(self.records.len())).collect();
        let oldest = self.records.iter().map(|record| record.correlation).min();
        let complete_through = oldest.map_or(self.launches, |oldest| oldest - 1);
        let delivery = Delivery { records, complete_through, ..Delivery::default() };
        self.ledger.add_records(delivery, None, Tick(self.now));
        self
    }

    /// Hands over everything, in batches and in an order that `random` picks.
    pub(crate) fn scatter(&mut self, random: &mut Rng) -> &mut Self {
        random.shuffle(&mut self.records);
        let [entries, readings, records] = [(); 3].map(|()| 1 << random.usize(..6));
        while self.entries.len() + self.readings.len() + self.records.len() > 0 {
            self.give_entries(random.usize(..=entries));
            random.shuffle(&mut self.readings);
            self.give_readings(random.usize(..=readings));
            self.give_records(random.usize(..=records));
        }
        self
    }

    /// The worker asks the driver now, and hears that much later that the stream is idle.
    pub(crate) fn query(&mut self, stream: StreamId, micros: u64) -> &mut Self {
        let (asked, known) = (Tick(self.now), self.now + micros * 1000);
        let known = Moment { tick: Tick(known), timestamp: stamp(known) };
        self.read_log().ledger.found_idle(stream, asked, known);
        self
    }

    pub(crate) fn reset(&mut self, has_timeline: bool) -> &mut Self {
        self.ledger.reset(Tick(self.now), has_timeline);
        self
    }

    /// The report from what the ledger has been given so far.
    pub(crate) fn peek(&mut self) -> Report {
        self.ledger.snapshot(Tick(self.now), true).into_report(true)
    }

    /// The report once it has been given everything.
    pub(crate) fn report(&mut self) -> Report {
        self.read_log().give_readings(usize::MAX);
        self.give_records(usize::MAX).peek()
    }

    pub(crate) fn held(&self) -> [usize; 3] {
        [self.ledger.calls_held(), self.ledger.records_held(), self.ledger.owed()]
    }

    fn give_entries(&mut self, most: usize) {
        for (thread, entry, closed) in self.entries.drain(..most.min(self.entries.len())) {
            let writer =
                self.writers.entry(thread).or_insert_with(|| self.logs.open(ThreadId(thread)));
            writer.write(entry.at, entry.event);
            if !closed.is_empty() {
                self.ledger.read_logs(&self.logs, entry.at, closed);
            }
        }
        self.ledger.read_logs(&self.logs, Tick(self.now), Vec::new());
        self.readings.extend(self.ledger.take_unread());
    }

    fn give_readings(&mut self, most: usize) {
        for (part, reading) in self.readings.drain(..most.min(self.readings.len())) {
            self.ledger.add_reading(part, reading);
        }
    }
}
