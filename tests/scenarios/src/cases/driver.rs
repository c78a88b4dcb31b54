//! The driver's own behaviour, with nothing timed. On a GPU these keep the simulator honest.

use std::sync::mpsc::channel;

use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{CudaEvent, result};

use crate::host::{GLOBAL, Gpu, Lane, MS, US, is_primary_active, on_threads, output, simulator};
use crate::runner::{Run, Suite};

pub fn add(suite: &mut Suite) {
    for (name, program) in [
        ("order", order as fn()),
        ("captures", captures),
        ("lifetimes", lifetimes),
        ("host-functions", host_functions),
    ] {
        let check = |run: &Run| run.equal("stderr", run.stderr.as_str(), "");
        let scenario = suite.add(format!("driver/{name}"), program, check);
        scenario.summaries(0).without_report().env("GPU_TIMED", "off");
        if name == "order" {
            scenario.alone();
        }
    }
}

fn mark(lane: &Lane) -> CudaEvent {
    let flags = sys::CUevent_flags::CU_EVENT_DEFAULT;
    lane.stream.record_event(Some(flags)).unwrap()
}

fn elapsed(event: sys::CUevent) -> CUresult {
    // SAFETY: callers pass a live event.
    let read = unsafe { result::event::elapsed(event, event) };
    read.err().map_or(CUresult::CUDA_SUCCESS, |error| error.0)
}

fn order() {
    let gpu = Gpu::open();
    let legacy = gpu.legacy();
    for (lane, takes_turns) in
        [(gpu.lane(), false), (gpu.per_thread(), true), (gpu.blocking(), true)]
    {
        let start = mark(&legacy);
        lane.spin(20 * MS);
        let millis = start.elapsed_ms(&mark(&legacy)).unwrap();
        assert_eq!(millis >= 20.0, takes_turns, "read {millis} ms");
        gpu.sync();
    }
    legacy.spin(300 * MS);
    let late = mark(&legacy);
    assert_eq!(elapsed(late.cu_event()), CUresult::CUDA_ERROR_NOT_READY);
}

fn captures() {
    let gpu = Gpu::open();
    let (lane, blocking, legacy) = (gpu.lane(), gpu.blocking(), gpu.legacy());
    let event = mark(&legacy);
    gpu.sync();
    let mut wrong = Vec::new();
    let mut during = |what, lane: &Lane, survives, action: &(dyn Fn() + Sync)| {
        let graph = lane.try_capture(GLOBAL, || {
            lane.spin(US);
            on_threads(1, |_| {
                legacy.bind();
                action();
            });
        });
        if graph.is_ok() != survives {
            wrong.push(what);
        }
    };
    during("a query", &lane, false, &|| _ = event.is_complete());
    during("a relaxed query", &lane, true, &|| {
        let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: it only swaps the mode.
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&raw mut mode) };
        assert!(event.is_complete());
    });
    during("a reading", &lane, true, &|| _ = elapsed(event.cu_event()));
    let on_legacy = || _ = event.record(&legacy.stream);
    during("the legacy stream", &lane, true, &on_legacy);
    during("the legacy stream, blocking", &blocking, false, &on_legacy);
    during("asking the legacy stream", &blocking, true, &|| {
        // SAFETY: the stream is alive.
        let status = unsafe { result::stream::is_capturing(legacy.bind()) };
        let expected = CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
        assert_eq!(status.unwrap_err().0, expected);
    });
    // SAFETY: the stream is alive, and the call writes the id.
    let ask_id = |lane: &Lane| unsafe { sys::cuStreamGetId(lane.bind(), &mut 0) };
    during("another stream's id", &lane, true, &|| {
        assert_eq!(ask_id(&legacy), CUresult::CUDA_SUCCESS);
    });
    during("its context", &blocking, true, &|| {
        // SAFETY: the stream is alive, and the call writes the handle.
        unsafe { output(|context| sys::cuStreamGetCtx(blocking.bind(), context)) };
    });
    assert!(wrong.is_empty(), "unexpected effect of {wrong:?}");

    // The capture may or may not survive this.
    let _ = blocking.try_capture(GLOBAL, || {
        blocking.spin(US);
        let refused = CUresult::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
        assert_eq!(ask_id(&blocking), refused);
    });

    let graph = lane.capture(|| lane.spin(US));
    graph.update(&lane.capture(|| lane.spin(MS))).unwrap();
    let longer = lane.capture(|| (0..2).for_each(|_| lane.spin(US)));
    assert!(graph.update(&longer).is_err());
}

fn lifetimes() {
    extern "C" fn finds_driver_gone() {
        let error = result::ctx::get_current().unwrap_err();
        assert_eq!(error.0, CUresult::CUDA_ERROR_DEINITIALIZED);
    }
    // SAFETY: the hook is a plain function.
    unsafe { libc::atexit(finds_driver_gone) };

    // SAFETY: the context is alive, and the call writes the id.
    let id = |gpu: &Gpu| unsafe { output(|id| sys::cuCtxGetId(gpu.context.cu_ctx(), id)) };
    let gpu = Gpu::open();
    let (address, first_id) = (gpu.context.cu_ctx(), id(&gpu));
    let gpu = gpu.reset([]);
    assert_eq!(gpu.context.cu_ctx(), address);
    assert_ne!(id(&gpu), first_id);

    let finished = mark(&gpu.lane());
    gpu.sync();
    assert_eq!(elapsed(finished.cu_event()), CUresult::CUDA_SUCCESS);
    gpu.legacy().fault();
    let fault = gpu.context.synchronize().unwrap_err().0;
    assert_eq!(elapsed(finished.cu_event()), fault);
    // SAFETY: the null stream is the current context's legacy stream.
    let capturing = unsafe { result::stream::is_capturing(std::ptr::null_mut()) };
    assert_eq!(capturing.unwrap_err().0, fault);

    drop((finished, gpu));
    assert!(!is_primary_active());
    // SAFETY: this call is safe on a dead context.
    let dead = unsafe { sys::cuCtxGetId(address, &mut 0) };
    assert_eq!(dead, CUresult::CUDA_ERROR_CONTEXT_IS_DESTROYED);
}

fn host_functions() {
    let gpu = Gpu::open();
    let lane = gpu.lane();
    let ((release, released), (tell, told)) = (channel::<()>(), channel());
    let (start, began) = (mark(&lane), simulator::now());
    lane.spin(5 * MS);
    lane.host_function(10 * MS, move || {
        tell.send(simulator::now()).unwrap();
        released.recv().unwrap();
    });
    let end = mark(&lane);
    simulator::catch_up(told.recv().unwrap());
    assert!(simulator::live_objects().is_none() || simulator::now() >= began + 5 * MS);
    std::thread::sleep(std::time::Duration::from_millis(30));
    assert!(lane.is_busy());
    release.send(()).unwrap();
    assert!(start.elapsed_ms(&end).unwrap() >= 15.0);
}
