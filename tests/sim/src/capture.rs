//! Stream capture, and the calls that destroy one.

use crate::cupti::{Params, traced};
use crate::entry::{Out, call, enter, query};
use crate::error::{
    Code, ILLEGAL_STATE, INVALID_VALUE, Result, STREAM_CAPTURE_IMPLICIT,
    STREAM_CAPTURE_INVALIDATED, STREAM_CAPTURE_UNJOINED, STREAM_CAPTURE_UNMATCHED,
    STREAM_CAPTURE_UNSUPPORTED,
};
use crate::graph::{Graph, Node};
use crate::state::{Gpu, Handle};
use crate::work::Work;

/// A `CUstreamCaptureMode`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Mode(u32);

impl Mode {
    const GLOBAL: Self = Self(0);
    const RELAXED: Self = Self(2);
}

pub struct Capture {
    pub context: Handle,
    pub is_invalid: bool,
    origin: Handle,
    is_blocking: bool,
    mode: Mode,
    thread: usize,
    nodes: Vec<Node>,
    /// Nodes that were taken out of a stream's dependencies, and so need no join.
    dropped: Vec<usize>,
    /// What `cuStreamGetCaptureInfo` last pointed to.
    lent: Vec<usize>,
}

/// A place in a capture: the nodes that the next one will depend on.
#[derive(Clone)]
pub struct Position {
    pub capture: Handle,
    after: Vec<usize>,
}

impl Gpu {
    /// Destroys the captures that `conflicts` picks, and fails with `error` if there were any.
    fn invalidate(&mut self, error: Code, conflicts: impl Fn(&Capture) -> bool) -> Result {
        let mut result = Ok(());
        for capture in self.captures.0.values_mut() {
            if conflicts(capture) {
                capture.is_invalid = true;
                result = Err(error);
            }
        }
        result
    }

    /// For the calls that CUDA's manual calls potentially unsafe.
    pub fn check_unsafe_call(&mut self) -> Result {
        let (thread, mode) = (self.thread().index, self.thread().capture_mode);
        self.invalidate(STREAM_CAPTURE_UNSUPPORTED, |capture| {
            if capture.thread == thread {
                mode != Mode::RELAXED && capture.mode != Mode::RELAXED
            } else {
                mode == Mode::GLOBAL && capture.mode == Mode::GLOBAL
            }
        })
    }

    /// For calls that involve all of a context's work, which no mode allows.
    pub fn conflict_with_captures_in(&mut self, context: Handle) -> Result {
        self.invalidate(STREAM_CAPTURE_UNSUPPORTED, |capture| capture.context == context)
    }

    pub fn check_legacy_use(&mut self, stream: Handle) -> Result {
        if self.captures.0.is_empty() || !self.is_legacy(stream) {
            return Ok(());
        }
        let context = self.streams.get(stream).context;
        self.invalidate(STREAM_CAPTURE_IMPLICIT, |capture| {
            capture.context == context && capture.is_blocking
        })
    }

    /// Where `stream` stands, if it is capturing.
    pub fn position(&mut self, stream: Handle) -> Result<Option<Position>> {
        match &self.streams.get(stream).capture {
            Some(at) if self.captures.get(at.capture).is_invalid => Err(STREAM_CAPTURE_INVALIDATED),
            position => Ok(position.clone()),
        }
    }

    pub fn capture_work(&mut self, stream: Handle, at: Position, work: Work) {
        let Position { capture, after } = at;
        let nodes = &mut self.captures.get(capture).nodes;
        nodes.push(Node { work, after });
        let after = vec![nodes.len() - 1];
        self.streams.get(stream).capture = Some(Position { capture, after });
    }

    pub fn join_capture(&mut self, stream: Handle, mut at: Position) -> Result {
        if !self.captures.0.contains_key(&at.capture) {
            return Err(INVALID_VALUE);
        }
        let own = &mut self.streams.get(stream).capture;
        at.after.extend(own.take().into_iter().flat_map(|own| own.after));
        *own = Some(at);
        Ok(())
    }

    fn end_capture(&mut self, origin: Handle) -> Result<Graph> {
        let end = self.streams.get(origin).capture.clone();
        let end = end.ok_or(ILLEGAL_STATE)?;
        if self.captures.get(end.capture).origin != origin {
            return Err(STREAM_CAPTURE_UNMATCHED);
        }
        let capture = self.captures.remove(end.capture);
        for stream in self.streams.0.values_mut() {
            stream.capture.take_if(|at| at.capture == end.capture);
        }
        let mut is_joined = vec![false; capture.nodes.len()];
        let dependencies = capture.nodes.iter().flat_map(|node| &node.after);
        for &node in dependencies.chain(&end.after).chain(&capture.dropped) {
            is_joined[node] = true;
        }
        if capture.is_invalid {
            Err(STREAM_CAPTURE_INVALIDATED)
        } else if is_joined.contains(&false) {
            Err(STREAM_CAPTURE_UNJOINED)
        } else {
            Ok(Graph(capture.nodes.into()))
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamBeginCapture_v2(stream: Handle, mode: Mode) -> Code {
    const NAME: &str = "cuStreamBeginCapture_v2";
    traced(539, NAME, &Params(stream, mode, (), ()), |_| {
        let mut gpu = enter(NAME)?;
        let origin = gpu.resolve(stream)?;
        if gpu.is_legacy(origin) {
            return Err(STREAM_CAPTURE_UNSUPPORTED);
        }
        let (capture, thread) = (gpu.new_handle(), gpu.thread().index);
        let stream = gpu.streams.get(origin);
        if stream.capture.is_some() {
            return Err(ILLEGAL_STATE);
        }
        let after = Vec::new();
        stream.capture = Some(Position { capture, after });
        let begun = Capture {
            context: stream.context,
            is_invalid: false,
            origin,
            is_blocking: stream.is_blocking,
            mode,
            thread,
            nodes: Vec::new(),
            dropped: Vec::new(),
            lent: Vec::new(),
        };
        gpu.captures.0.insert(capture, begun);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamEndCapture(stream: Handle, graph: Out<Handle>) -> Code {
    const NAME: &str = "cuStreamEndCapture";
    traced(497, NAME, &Params(stream, graph.as_ptr(), (), ()), |_| {
        graph.write(0);
        let mut gpu = enter(NAME)?;
        let stream = gpu.resolve(stream)?;
        let (captured, handle) = (gpu.end_capture(stream)?, gpu.new_handle());
        gpu.graphs.0.insert(handle, captured);
        graph.write(handle);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamIsCapturing(stream: Handle, status: Out<u32>) -> Code {
    query("cuStreamIsCapturing", status, |gpu| {
        let stream = gpu.resolve(stream)?;
        let context = gpu.streams.get(stream).context;
        let blocks = |capture: &Capture| capture.context == context && capture.is_blocking;
        if gpu.is_legacy(stream) && gpu.captures.0.values().any(blocks) {
            return Err(STREAM_CAPTURE_IMPLICIT);
        }
        Ok(gpu.position(stream).map_or(2, |at| at.is_some().into()))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuThreadExchangeStreamCaptureMode(mode: &mut Mode) -> Code {
    call("cuThreadExchangeStreamCaptureMode", |gpu| {
        std::mem::swap(mode, &mut gpu.thread().capture_mode);
        Ok(())
    })
}

/// A node's handle is its index.
#[unsafe(no_mangle)]
extern "C" fn cuStreamGetCaptureInfo_v2(
    stream: Handle,
    status: Out<u32>,
    _id: usize,
    _graph: usize,
    nodes: Out<*const usize>,
    count: Out<usize>,
) -> Code {
    call("cuStreamGetCaptureInfo_v2", |gpu| {
        let stream = gpu.resolve(stream)?;
        let at = gpu.position(stream)?;
        status.write(at.is_some().into());
        if let Some(at) = at {
            let lent = &mut gpu.captures.get(at.capture).lent;
            *lent = at.after;
            nodes.write(lent.as_ptr());
            count.write(lent.len());
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuStreamUpdateCaptureDependencies(
    stream: Handle,
    nodes: *const usize,
    count: usize,
    flags: u32,
) -> Code {
    assert_eq!(flags, 1, "only replacing the dependencies is simulated");
    // SAFETY: the caller passes that many nodes.
    let after = unsafe { std::slice::from_raw_parts(nodes, count) }.to_vec();
    call("cuStreamUpdateCaptureDependencies", |gpu| {
        let stream = gpu.resolve(stream)?;
        let Position { capture, after: before } = gpu.position(stream)?.ok_or(ILLEGAL_STATE)?;
        let dropped = before.into_iter().filter(|node| !after.contains(node));
        gpu.captures.get(capture).dropped.extend(dropped);
        gpu.streams.get(stream).capture = Some(Position { capture, after });
        Ok(())
    })
}
