//! Streams and their order.

use crate::capture::Position;
use crate::clock::Moment;
use crate::control::knobs;
use crate::cupti::{Params, traced};
use crate::entry::{Out, call, enter, query, wait};
use crate::error::{Code, NOT_READY, Result, STREAM_CAPTURE_UNSUPPORTED};
use crate::state::{Gpu, Handle};

const LEGACY: Handle = 1;
const PER_THREAD: Handle = 2;
const NON_BLOCKING: u32 = 1;

pub struct Stream {
    pub context: Handle,
    pub id: usize,
    /// What activity records call it. For a per-thread stream this is not `id`.
    pub id_in_records: usize,
    /// Whether it takes turns with the legacy stream.
    pub is_blocking: bool,
    /// When its work ends.
    pub tail: Moment,
    /// When a dependent launch may start. Anything that is queued first takes this away.
    pub next_start: Option<Moment>,
    /// Until when an event holds up its hardware queue.
    pub last_event: Moment,
    pub capture: Option<Position>,
    /// Whether a thread is in the middle of beginning or ending a capture on it.
    pub is_switching: bool,
}

/// What a handle means to a function whose name ends in `_ptsz` or `_ptds`.
pub fn null_as_per_thread(handle: Handle) -> Handle {
    if handle == 0 { PER_THREAD } else { handle }
}

impl Gpu {
    pub fn new_stream(&mut self, context: Handle, is_blocking: bool) -> Handle {
        let reused = self.free_stream_handles.pop();
        let handle = reused.unwrap_or_else(|| self.new_handle());
        let id = self.new_id();
        let stream = Stream {
            context,
            id,
            id_in_records: id,
            is_blocking,
            tail: Moment::default(),
            next_start: None,
            last_event: Moment::default(),
            capture: None,
            is_switching: false,
        };
        self.streams.0.insert(handle, stream);
        handle
    }

    /// The stream that `handle` means on this thread, if its context can take work.
    pub fn resolve(&mut self, handle: Handle) -> Result<Handle> {
        if handle > PER_THREAD {
            let context = self.streams.get(handle).context;
            return self.check_fault(context).and(Ok(handle));
        }
        let (context, thread) = (self.current_context()?, self.thread().index);
        let known = self.contexts.get(context);
        if handle <= LEGACY {
            return Ok(known.legacy_stream);
        }
        if let Some(&stream) = known.per_thread_streams.get(&thread) {
            return Ok(stream);
        }
        let stream = self.new_stream(context, true);
        self.streams.get(stream).id_in_records = self.new_id();
        let known = self.contexts.get(context);
        known.per_thread_streams.insert(thread, stream);
        Ok(stream)
    }

    /// As [`Self::resolve`], for a call that queues something or waits.
    pub fn use_stream(&mut self, handle: Handle) -> Result<Handle> {
        let stream = self.resolve(handle)?;
        self.check_legacy_use(stream)?;
        Ok(stream)
    }

    pub fn is_legacy(&mut self, stream: Handle) -> bool {
        let context = self.streams.get(stream).context;
        self.contexts.get(context).legacy_stream == stream
    }

    /// When work that is queued now can start.
    pub fn ready(&mut self, handle: Handle) -> Moment {
        let now = self.now();
        let stream = self.streams.get(handle);
        let own = stream.tail.max(now);
        let context = self.contexts.get(stream.context);
        if handle == context.legacy_stream {
            own.max(context.blocking_tail)
        } else if stream.is_blocking {
            own.max(self.streams.get(context.legacy_stream).tail)
        } else {
            own
        }
    }

    pub fn occupy(&mut self, stream: Handle, until: Moment) {
        let stream = self.streams.get(stream);
        (stream.tail, stream.next_start) = (until, None);
        let context = self.contexts.get(stream.context);
        context.tail = context.tail.max(until);
        if stream.is_blocking {
            context.blocking_tail = context.blocking_tail.max(until);
        }
    }

    /// For the calls that a capturing stream refuses, which destroy its capture.
    fn check_not_capturing(&mut self, stream: Handle) -> Result {
        if let Some(position) = &self.streams.get(stream).capture {
            self.captures.get(position.capture).is_invalid = true;
            return Err(STREAM_CAPTURE_UNSUPPORTED);
        }
        Ok(())
    }

    /// A stream's context, and when the stream falls idle.
    fn idle_at(&mut self, handle: Handle) -> Result<(Handle, Moment)> {
        let stream = self.use_stream(handle)?;
        self.check_not_capturing(stream)?;
        self.check_unsafe_call()?;
        Ok((self.streams.get(stream).context, self.ready(stream)))
    }
}

pub fn synchronize(name: &str, stream: Handle) -> Result {
    let mut gpu = enter(name)?;
    let (context, idle) = gpu.idle_at(stream)?;
    wait(gpu, context, idle)
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamCreate(stream: Out<Handle>, flags: u32) -> Code {
    const NAME: &str = "cuStreamCreate";
    traced(124, NAME, &Params(stream.as_ptr(), flags, (), ()), |_| {
        let mut gpu = enter(NAME)?;
        let context = gpu.current_context()?;
        stream.write(gpu.new_stream(context, flags & NON_BLOCKING == 0));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamDestroy_v2(stream: Handle) -> Code {
    const NAME: &str = "cuStreamDestroy_v2";
    traced(326, NAME, &stream, |_| {
        let mut gpu = enter(NAME)?;
        gpu.streams.remove(stream);
        gpu.free_stream_handles.push(stream);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamGetCtx(stream: Handle, context: Out<Handle>) -> Code {
    query("cuStreamGetCtx", context, |gpu| {
        let stream = gpu.resolve(stream)?;
        Ok(gpu.streams.get(stream).context)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamGetId(stream: Handle, id: Out<usize>) -> Code {
    query("cuStreamGetId", id, |gpu| {
        let stream = gpu.resolve(stream)?;
        // A real driver refuses too. Whether its capture survives is unknown, so assume the worst.
        gpu.check_not_capturing(stream)?;
        Ok(gpu.streams.get(stream).id)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamQuery(stream: Handle) -> Code {
    call("cuStreamQuery", |gpu| {
        let (_, idle) = gpu.idle_at(stream)?;
        // Telling of a time that no thread's clock has got to would let machine load change a reading.
        // A program that only polls must still get on.
        let is_long_past = !knobs().is_ideal && idle.after(200_000_000).is_reached();
        let is_past = is_long_past || idle.reading <= gpu.latest_reading();
        (idle.is_reached() && is_past).then(|| gpu.catch_up(idle)).ok_or(NOT_READY)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamSynchronize(stream: Handle) -> Code {
    const NAME: &str = "cuStreamSynchronize";
    traced(126, NAME, &stream, |_| synchronize(NAME, stream))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32) -> Code {
    const NAME: &str = "cuStreamWaitEvent";
    traced(295, NAME, &Params(stream, event, flags, ()), |_| {
        let mut gpu = enter(NAME)?;
        let stream = gpu.use_stream(stream)?;
        gpu.queue_wait(stream, event)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamGetFlags(stream: Handle, flags: Out<u32>) -> Code {
    query("cuStreamGetFlags", flags, |gpu| {
        let stream = gpu.resolve(stream)?;
        Ok(if gpu.streams.get(stream).is_blocking { 0 } else { NON_BLOCKING })
    })
}
