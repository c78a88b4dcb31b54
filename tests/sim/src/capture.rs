//! Stream capture, and the calls that destroy one.

use std::collections::BTreeSet;

use crate::control::widen_race;
use crate::cupti::{Params, announce, traced};
use crate::entry::{Out, call, enter, query};
use crate::error::{
    Code, ILLEGAL_STATE, INVALID_VALUE, Result, STREAM_CAPTURE_IMPLICIT,
    STREAM_CAPTURE_INVALIDATED, STREAM_CAPTURE_UNJOINED, STREAM_CAPTURE_UNMATCHED,
    STREAM_CAPTURE_UNSUPPORTED,
};
use crate::graph::Body;
use crate::state::{Gpu, Handle, lock};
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
    graph: Handle,
    /// Whether the capture made the graph, rather than being given it.
    owns_graph: bool,
}

/// A place in a capture: the nodes that the next one will depend on.
#[derive(Clone)]
pub struct Position {
    pub capture: Handle,
    after: Vec<Handle>,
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
        let graph = self.captures.get(capture).graph;
        let after = vec![self.add_node(graph, &after, Body::Work(work))];
        self.streams.get(stream).capture = Some(Position { capture, after });
    }

    pub fn join_capture(&mut self, stream: Handle, mut at: Position) -> Result {
        if !self.captures.0.contains_key(&at.capture) {
            return Err(INVALID_VALUE);
        }
        let own = &mut self.streams.get(stream).capture;
        at.after.extend(own.take().into_iter().flat_map(|own| own.after));
        let mut seen = BTreeSet::new();
        at.after.retain(|&node| seen.insert(node));
        *own = Some(at);
        Ok(())
    }

    fn end_capture(&mut self, origin: Handle) -> Result<Handle> {
        let end = self.streams.get(origin).capture.clone();
        let end = end.ok_or(ILLEGAL_STATE)?;
        if self.captures.get(end.capture).origin != origin {
            return Err(STREAM_CAPTURE_UNMATCHED);
        }
        let capture = self.captures.remove(end.capture);
        for stream in self.streams.0.values_mut() {
            stream.capture.take_if(|at| at.capture == end.capture);
        }
        let nodes = self.graphs.get(capture.graph).nodes.clone();
        let mut joined = BTreeSet::from_iter(end.after);
        for &node in &nodes {
            joined.extend(&self.nodes.get(node).after);
        }
        let error = if capture.is_invalid {
            STREAM_CAPTURE_INVALIDATED
        } else if joined.len() < nodes.len() {
            STREAM_CAPTURE_UNJOINED
        } else {
            return Ok(capture.graph);
        };
        if capture.owns_graph {
            self.destroy_graphs(&[capture.graph]);
        }
        Err(error)
    }

    fn begin_capture(&mut self, origin: Handle, mode: Mode, given: Option<Handle>) -> Result {
        if self.is_legacy(origin) {
            return Err(STREAM_CAPTURE_UNSUPPORTED);
        }
        if self.streams.get(origin).capture.is_some() {
            return Err(ILLEGAL_STATE);
        }
        let (capture, thread) = (self.new_handle(), self.thread().index);
        let graph = given.unwrap_or_else(|| self.new_graph());
        let stream = self.streams.get(origin);
        stream.capture = Some(Position { capture, after: Vec::new() });
        let begun = Capture {
            context: stream.context,
            is_invalid: false,
            origin,
            is_blocking: stream.is_blocking,
            mode,
            thread,
            graph,
            owns_graph: given.is_none(),
        };
        self.captures.0.insert(capture, begun);
        Ok(())
    }
}

/// The driver call `name`, which begins or ends a capture on `stream`.
fn switch<T>(
    name: &str,
    stream: Handle,
    body: impl FnOnce(&mut Gpu, Handle) -> Result<T>,
) -> Result<T> {
    let mut gpu = enter(name)?;
    let stream = gpu.resolve(stream)?;
    gpu.streams.get(stream).is_switching = true;
    drop(gpu);
    widen_race();
    let mut gpu = lock();
    gpu.streams.get(stream).is_switching = false;
    let result = body(&mut gpu, stream);
    announce(gpu);
    result
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamBeginCapture_v2(stream: Handle, mode: Mode) -> Code {
    const NAME: &str = "cuStreamBeginCapture_v2";
    traced(539, NAME, &Params(stream, mode, (), ()), |_| {
        switch(NAME, stream, |gpu, stream| gpu.begin_capture(stream, mode, None))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamBeginCaptureToGraph(
    stream: Handle,
    graph: Handle,
    after: usize,
    edge_data: usize,
    count: usize,
    mode: Mode,
) -> Code {
    const NAME: &str = "cuStreamBeginCaptureToGraph";
    assert_eq!(count, 0, "only capturing into an empty graph is simulated");
    traced(720, NAME, &Params(stream, graph, [after, edge_data, count], mode), |_| {
        switch(NAME, stream, |gpu, stream| gpu.begin_capture(stream, mode, Some(graph)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamEndCapture(stream: Handle, graph: Out<Handle>) -> Code {
    const NAME: &str = "cuStreamEndCapture";
    traced(497, NAME, &Params(stream, graph.as_ptr(), (), ()), |_| {
        graph.write(0);
        graph.write(switch(NAME, stream, Gpu::end_capture)?);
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
