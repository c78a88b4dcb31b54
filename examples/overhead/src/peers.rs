//! The hand-written ways, on bare driver calls. Any driver error panics.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::result::event;
use cudarc::driver::sys::{self, CUevent_flags, CUevent_record_flags};
use cudarc::driver::{CudaEvent, CudaStream};

use crate::round::{Readings, quantile};

/// A way to time a call.
pub trait Timer {
    /// Times `body` as a call of the function numbered `SITE`.
    fn call<const SITE: u8, R>(&self, body: impl FnOnce() -> R) -> R;

    /// Reads whatever is still outstanding.
    fn finish(&self) {}

    /// Hands over what was read since the last time, if the timer keeps that itself.
    fn take_readings(&self) -> Option<Readings> {
        None
    }
}

/// The baseline.
pub struct Untimed;

impl Timer for Untimed {
    #[inline(never)]
    fn call<const SITE: u8, R>(&self, body: impl FnOnce() -> R) -> R {
        body()
    }
}

/// Event pairs that are made once and used in turn.
struct Pool {
    stream: Arc<CudaStream>,
    pairs: Vec<Pair>,
    used: Cell<usize>,
    milliseconds: RefCell<Vec<(u8, f32)>>,
}

struct Pair {
    start: CudaEvent,
    end: CudaEvent,
    site: Cell<u8>,
}

impl Pool {
    fn new(stream: &Arc<CudaStream>, pairs: usize) -> Self {
        let timing = Some(CUevent_flags::CU_EVENT_DEFAULT);
        // An event's first record may cost more than later ones.
        let event = || stream.record_event(timing).expect("cuEventRecord");
        let pair = |_| Pair { start: event(), end: event(), site: Cell::new(0) };
        Self {
            stream: stream.clone(),
            pairs: (0..pairs).map(pair).collect(),
            used: Cell::new(0),
            milliseconds: RefCell::new(Vec::with_capacity(1 << 16)),
        }
    }

    fn pair(&self, turn: usize) -> &Pair {
        &self.pairs[turn % self.pairs.len()]
    }

    fn next_pair(&self, site: u8) -> &Pair {
        let pair = self.pair(self.used.replace(self.used.get() + 1));
        pair.site.set(site);
        pair
    }

    fn around<R>(&self, pair: &Pair, body: impl FnOnce() -> R) -> R {
        let record = |marker: &CudaEvent| {
            // SAFETY: the pool owns the event and the stream.
            unsafe { event::record(marker.cu_event(), self.stream.cu_stream()) }
                .expect("cuEventRecord");
        };
        record(&pair.start);
        let result = body();
        record(&pair.end);
        result
    }

    /// Waits only if it must, since a query or a wait costs several times what a read does.
    fn read(&self, pair: &Pair) {
        let (start, end) = (pair.start.cu_event(), pair.end.cu_event());
        // SAFETY: the pool owns both events.
        let milliseconds = unsafe {
            event::elapsed(start, end).or_else(|_| {
                event::synchronize(end)?;
                event::elapsed(start, end)
            })
        };
        let reading = (pair.site.get(), milliseconds.expect("cuEventElapsedTime"));
        self.milliseconds.borrow_mut().push(reading);
    }

    fn take_readings(&self) -> Readings {
        let mut readings = Readings::default();
        let mut by_site = BTreeMap::<u8, Vec<f64>>::new();
        for (site, milliseconds) in self.milliseconds.borrow_mut().drain(..) {
            readings.count += 1;
            by_site.entry(site).or_default().push(f64::from(milliseconds) * 1e6);
        }
        readings.medians_ns = by_site.into_values().map(|times| quantile(times, 0.5)).collect();
        readings
    }
}

/// A pooled pair per call, read when its turn comes again. The GPU never waits for a read.
pub struct PooledPairs(Pool);

impl PooledPairs {
    /// More than the driver's launch queue holds, and than any call has calls inside it.
    const PAIRS: usize = 1024;

    /// Makes the events.
    #[must_use]
    pub fn new(stream: &Arc<CudaStream>) -> Self {
        Self(Pool::new(stream, Self::PAIRS))
    }
}

impl Timer for PooledPairs {
    #[inline(never)]
    fn call<const SITE: u8, R>(&self, body: impl FnOnce() -> R) -> R {
        let turn = self.0.used.get();
        if turn >= Self::PAIRS {
            self.0.read(self.0.pair(turn));
        }
        self.0.around(self.0.next_pair(SITE), body)
    }

    fn finish(&self) {
        let used = self.0.used.take();
        for turn in used.saturating_sub(Self::PAIRS)..used {
            self.0.read(self.0.pair(turn));
        }
    }

    fn take_readings(&self) -> Option<Readings> {
        Some(self.0.take_readings())
    }
}

/// Record, run, record, wait and read, as CUDA's guides show, but with pooled events.
pub struct SyncRecipe(Pool);

impl SyncRecipe {
    /// Makes the events.
    #[must_use]
    pub fn new(stream: &Arc<CudaStream>) -> Self {
        Self(Pool::new(stream, PooledPairs::PAIRS))
    }
}

impl Timer for SyncRecipe {
    #[inline(never)]
    fn call<const SITE: u8, R>(&self, body: impl FnOnce() -> R) -> R {
        let pair = self.0.next_pair(SITE);
        let result = self.0.around(pair, body);
        // SAFETY: the pool owns the event.
        unsafe { event::synchronize(pair.end.cu_event()) }.expect("cuEventSynchronize");
        self.0.read(pair);
        result
    }

    fn take_readings(&self) -> Option<Readings> {
        Some(self.0.take_readings())
    }
}

/// Pairs captured into graphs. They hold only the last replay, so read them before the next.
pub struct CapturedPairs(Pool);

impl CapturedPairs {
    /// Makes the events for this many captured calls.
    #[must_use]
    pub fn new(stream: &Arc<CudaStream>, calls: usize) -> Self {
        Self(Pool::new(stream, calls))
    }

    /// Reads the pairs of these calls, numbered in the order of their capture.
    pub fn read_replay(&self, calls: Range<usize>) {
        self.0.pairs[calls].iter().for_each(|pair| self.0.read(pair));
    }
}

impl Timer for CapturedPairs {
    fn call<const SITE: u8, R>(&self, body: impl FnOnce() -> R) -> R {
        let record = |marker: &CudaEvent| {
            let flags = CUevent_record_flags::CU_EVENT_RECORD_EXTERNAL as u32;
            // SAFETY: the pool owns the event and the stream.
            unsafe {
                sys::cuEventRecordWithFlags(marker.cu_event(), self.0.stream.cu_stream(), flags)
            }
            .result()
            .expect("cuEventRecordWithFlags");
        };
        let pair = self.0.next_pair(SITE);
        record(&pair.start);
        let result = body();
        record(&pair.end);
        result
    }

    fn take_readings(&self) -> Option<Readings> {
        Some(self.0.take_readings())
    }
}
