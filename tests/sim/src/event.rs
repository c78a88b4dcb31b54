//! Events.

use crate::capture::Position;
use crate::clock::Moment;
use crate::cupti::{Params, traced};
use crate::entry::{Out, call, enter, query, wait};
use crate::error::{
    CAPTURED_EVENT, Code, INVALID_HANDLE, INVALID_VALUE, NOT_READY, Result,
    STREAM_CAPTURE_ISOLATION,
};
use crate::state::{Gpu, Handle};
use crate::work::overhead;

const DISABLE_TIMING: u32 = 2;

/// What a pair of events reads around nothing.
const RECORD_NS: u64 = 1_300;

pub struct Event {
    pub context: Handle,
    has_timing: bool,
    mark: Mark,
}

#[derive(Clone)]
enum Mark {
    Unrecorded,
    At(Moment),
    Captured(Position),
}

impl Gpu {
    fn event_in(&mut self, context: Handle, event: Handle) -> Result<&mut Event> {
        let event = self.events.get(event);
        (event.context == context).then_some(event).ok_or(INVALID_HANDLE)
    }

    fn record(&mut self, event: Handle, stream: Handle) -> Result {
        let context = self.streams.get(stream).context;
        self.event_in(context, event)?;
        self.events.get(event).mark = if let Some(position) = self.position(stream)? {
            Mark::Captured(position)
        } else {
            let reached = self.ready(stream).after(overhead(RECORD_NS));
            self.occupy(stream, reached);
            Mark::At(reached)
        };
        Ok(())
    }

    pub fn queue_wait(&mut self, stream: Handle, event: Handle) -> Result {
        match (self.events.get(event).mark.clone(), self.position(stream)?) {
            (Mark::Unrecorded, _) => {}
            (Mark::Captured(position), _) => self.join_capture(stream, position)?,
            (Mark::At(_), Some(position)) => {
                self.captures.get(position.capture).is_invalid = true;
                return Err(STREAM_CAPTURE_ISOLATION);
            }
            (Mark::At(reached), None) => {
                let until = self.ready(stream).max(reached);
                self.occupy(stream, until);
            }
        }
        Ok(())
    }

    /// An event's context and moment, for a query or a wait.
    fn awaited(&mut self, event: Handle) -> Result<(Handle, Moment)> {
        let event = self.events.get(event);
        let (context, mark) = (event.context, event.mark.clone());
        self.check_fault(context)?;
        self.check_unsafe_call()?;
        match mark {
            Mark::Unrecorded => Ok((context, Moment::default())),
            Mark::At(moment) => Ok((context, moment)),
            Mark::Captured(_) => Err(CAPTURED_EVENT),
        }
    }

    fn timestamp(&mut self, context: Handle, event: Handle) -> Result<i64> {
        let event = self.event_in(context, event)?;
        match event.mark {
            _ if !event.has_timing => Err(INVALID_HANDLE),
            Mark::Unrecorded => Err(INVALID_HANDLE),
            Mark::Captured(_) => Err(INVALID_VALUE),
            Mark::At(moment) if moment.is_reached() => Ok(moment.reading.cast_signed()),
            Mark::At(_) => Err(NOT_READY),
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuEventCreate(event: Out<Handle>, flags: u32) -> Code {
    query("cuEventCreate", event, |gpu| {
        let event = Event {
            context: gpu.current_context()?,
            has_timing: flags & DISABLE_TIMING == 0,
            mark: Mark::Unrecorded,
        };
        let handle = gpu.new_handle();
        gpu.events.0.insert(handle, event);
        Ok(handle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventDestroy_v2(event: Handle) -> Code {
    call("cuEventDestroy", |gpu| {
        gpu.events.remove(event);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventRecord(event: Handle, stream: Handle) -> Code {
    record(119, event, stream, stream)
}

#[unsafe(no_mangle)]
extern "C" fn cuEventRecord_ptsz(event: Handle, stream: Handle) -> Code {
    record(441, event, stream, crate::stream::null_as_per_thread(stream))
}

fn record(id: u32, event: Handle, given: Handle, meant: Handle) -> Code {
    const NAME: &str = "cuEventRecord";
    traced(id, NAME, &Params(event, given, (), ()), |_| {
        let mut gpu = enter(NAME)?;
        let stream = gpu.use_stream(meant)?;
        gpu.record(event, stream)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxRecordEvent(context: Handle, event: Handle) -> Code {
    call("cuCtxRecordEvent", |gpu| {
        let idle = gpu.now().max(gpu.contexts.get(context).tail);
        gpu.check_fault(context)?;
        gpu.conflict_with_captures_in(context)?;
        gpu.event_in(context, event)?.mark = Mark::At(idle);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventQuery(event: Handle) -> Code {
    call("cuEventQuery", |gpu| {
        let (_, moment) = gpu.awaited(event)?;
        moment.is_reached().then_some(()).ok_or(NOT_READY)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventSynchronize(event: Handle) -> Code {
    const NAME: &str = "cuEventSynchronize";
    traced(121, NAME, &event, |_| {
        let mut gpu = enter(NAME)?;
        let (context, moment) = gpu.awaited(event)?;
        wait(gpu, context, moment)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventElapsedTime(millis: Out<f32>, start: Handle, end: Handle) -> Code {
    query("cuEventElapsedTime", millis, |gpu| {
        let context = gpu.events.get(start).context;
        gpu.check_fault(context)?;
        let nanos = gpu.timestamp(context, end)? - gpu.timestamp(context, start)?;
        Ok((nanos as f64 / 1e6) as f32)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventElapsedTime_v2(millis: Out<f32>, start: Handle, end: Handle) -> Code {
    cuEventElapsedTime(millis, start, end)
}
