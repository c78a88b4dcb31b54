//! Async calls. Each poll is a part of the call, so what other tasks do in between is left out.

use std::sync::Arc;

use super::enter::Part;
use super::graphs::Captured;
use super::thread::{Frame, Role, Thread};
use super::{Call, StreamChoice};
use crate::clock::Tick;
use crate::log::{Amounts, Begin, CallId, Event, Opening};
use crate::os::KeepErrno;
use crate::stream::HeldStream;
use crate::tree::Node;

/// The state of an async call between polls.
pub(crate) struct OpenFuture {
    id: CallId,
    stream: Option<HeldStream>,
    stream_is_named: bool,
    /// `None` if the call is not in the tree.
    node: Option<&'static Node>,
    is_skipped: bool,
    is_warmup: bool,
    amounts: Amounts,
    /// One for all its polls, since a replay is one call.
    captured: Option<Arc<Captured>>,
}

impl Thread {
    pub(crate) fn open_future(&mut self, call: &Call, label: Option<&str>) -> OpenFuture {
        let _errno = KeepErrno::new();
        let mut future = OpenFuture {
            id: self.next_id(),
            stream: match call.stream {
                StreamChoice::Parameter(stream) | StreamChoice::Named(stream) => {
                    Some(stream.hold())
                }
                StreamChoice::Unknown => None,
            },
            stream_is_named: matches!(call.stream, StreamChoice::Named(_)),
            node: None,
            is_skipped: false,
            is_warmup: false,
            amounts: call.amounts(),
            captured: None,
        };
        let Some(place) = self.admit(call, label) else { return future };
        let node = self.places[place].node;
        (future.node, future.is_skipped) = (Some(node), self.skips(place));
        let opening =
            if future.is_skipped { Opening::skipped(node) } else { self.opening(place, call) };
        future.is_warmup = opening.phase.is_warmup();
        if self.shared.watching().is_some() && !future.is_skipped {
            self.hold_watch_for_future(future.id);
        }
        let now = Tick::now();
        self.log
            .write(now, Event::Future { call: future.id, opening, is_skipped: future.is_skipped });
        if !future.amounts.is_none() {
            self.log.write(now, Event::Amounts(future.id, future.amounts));
        }
        future
    }

    /// Returns the id that ends the poll.
    pub(crate) fn begin_poll(&mut self, future: &mut OpenFuture) -> CallId {
        let (id, _errno) = (future.id, KeepErrno::new());
        let stream = match future.stream.as_ref().map(HeldStream::borrow) {
            Some(stream) if future.stream_is_named => {
                self.declared.push(id, stream.hold(), true);
                StreamChoice::Named(stream)
            }
            Some(stream) => StreamChoice::Parameter(stream),
            None => StreamChoice::Unknown,
        };
        let Some(node) = future.node else { return id };
        self.has_polled = true;
        self.prepare();
        let (now, begin) = if future.is_skipped {
            self.push(Frame {
                id,
                node,
                is_warmup: false,
                needs: self.needs(),
                role: Role::Logged,
            });
            (Tick::now(), Begin::SKIPPED)
        } else {
            future.captured = (self.captured(node, future.amounts))
                .map(|fresh| future.captured.take().unwrap_or(fresh));
            let (place, captured) = (self.places.of(node), future.captured.clone());
            self.begin(Part { id, place, stream: &stream, is_warmup: future.is_warmup, captured })
        };
        self.log.write(now, Event::Poll(id, begin));
        id
    }

    pub(crate) fn close_future(&mut self, future: &OpenFuture, is_complete: bool) {
        if future.node.is_some() {
            let _errno = KeepErrno::new();
            let was_watched = self.shared.watching().is_some() && !future.is_skipped;
            let has_lapsed = was_watched && !self.release_watch_of_future(future.id);
            self.log
                .write(Tick::now(), Event::FutureEnds { call: future.id, is_complete, has_lapsed });
        }
    }
}
