//! The spans that a thread has entered, and their calls.
//!
//! A span's guard may be sent to another thread, as when it is held across an `await`. Only the thread
//! that began a call can end it, so the other one leaves word on the span.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU64, Ordering};

use tracing_core::span::Id;
use tracing_core::{Metadata, Subscriber};
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

use super::sites::Sites;
use crate::expansion::{Evaluating, Guard, plain_call};

thread_local!(static ENTRIES: RefCell<Entries> = RefCell::default());

/// How many exits there have been on a thread that had not entered the span.
static STRAY_EXITS: AtomicU64 = AtomicU64::new(0);

/// On a span: those of its stray exits that no thread has taken for its own yet.
struct StrayExits(u64);

#[derive(Default)]
pub(super) struct Entries {
    /// Outermost first. A call that is open when its thread ends has not returned, so is not dropped.
    open: Vec<(Id, ManuallyDrop<Guard>)>,
    sites: Sites,
    stray_exits_seen: u64,
}

impl Entries {
    /// Does nothing once the thread is ending, or for a span that our own work enters.
    #[inline]
    pub(super) fn with<S>(context: &Context<'_, S>, work: impl FnOnce(&mut Self))
    where
        S: Subscriber + for<'a> LookupSpan<'a>,
    {
        let _ = ENTRIES.try_with(|entries| {
            let Ok(mut entries) = entries.try_borrow_mut() else { return };
            let stray_exits = STRAY_EXITS.load(Ordering::Acquire);
            if std::mem::replace(&mut entries.stray_exits_seen, stray_exits) != stray_exits {
                entries.abandon_exited(context);
            }
            work(&mut entries);
        });
    }

    pub(super) fn enter(&mut self, span: &Id, metadata: &'static Metadata<'static>) {
        let evaluating = Evaluating::begin();
        // So that a timed allocator is called before the call begins.
        self.open.reserve(1);
        let guard = match evaluating {
            Some(_) => plain_call(self.sites.of(metadata), ()).enter(),
            None => Guard::OFF,
        };
        self.open.push((span.clone(), ManuallyDrop::new(guard)));
    }

    #[inline]
    pub(super) fn exit<S>(&mut self, span: &Id, context: &Context<'_, S>)
    where
        S: Subscriber + for<'a> LookupSpan<'a>,
    {
        match self.open.iter().rposition(|(open, _)| open == span) {
            Some(depth) => drop(self.remove(depth)),
            None => note_stray_exit(span, context),
        }
    }

    #[inline]
    fn remove(&mut self, depth: usize) -> Guard {
        ManuallyDrop::into_inner(self.open.remove(depth).1)
    }

    /// Ends the calls of spans that were exited on other threads, at times that nothing here recorded.
    #[cold]
    fn abandon_exited<S>(&mut self, context: &Context<'_, S>)
    where
        S: Subscriber + for<'a> LookupSpan<'a>,
    {
        for depth in (0..self.open.len()).rev() {
            if take_stray_exit(&self.open[depth].0, context) {
                self.remove(depth).abandon();
            }
        }
    }
}

#[cold]
fn note_stray_exit<S: Subscriber + for<'a> LookupSpan<'a>>(span: &Id, context: &Context<'_, S>) {
    let Some(span) = context.span(span) else { return };
    let mut extensions = span.extensions_mut();
    let earlier = extensions.remove().map_or(0, |StrayExits(exits)| exits);
    extensions.insert(StrayExits(earlier + 1));
    STRAY_EXITS.fetch_add(1, Ordering::Release);
}

/// Whether the span has one, or is gone.
fn take_stray_exit<S>(span: &Id, context: &Context<'_, S>) -> bool
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    context.span(span).is_none_or(|span| match span.extensions_mut().get_mut() {
        Some(StrayExits(exits @ 1..)) => {
            *exits -= 1;
            true
        }
        _ => false,
    })
}
