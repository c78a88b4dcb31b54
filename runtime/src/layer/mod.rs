//! Feature `tracing`: each entry into a span is a timed call.

mod entries;
mod sites;

use tracing_core::Subscriber;
use tracing_core::span::Id;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

use self::entries::Entries;
use crate::settings;

/// A [`tracing_subscriber`] layer that times spans, in one tree with `#[gpu_timed]` functions.
///
/// ```
/// use tracing_subscriber::prelude::*;
///
/// let subscriber = tracing_subscriber::registry().with(gpu_timed::layer());
/// tracing::subscriber::set_global_default(subscriber).unwrap();
///
/// let span = tracing::trace_span!("attn");
/// for _ in 0..100 {
///     let _entered = span.enter();
///     // Launches here belong to the row `attn`.
/// }
/// ```
///
/// Each entry into a span is one call, and so is each poll of an instrumented future. All spans that
/// are made at one place in the source share a row, whatever their fields.
///
/// It takes spans of every level, so choose among them with [`Layer::with_filter`]. With feature `off`
/// or `GPU_TIMED=off` it asks for none.
#[must_use]
pub fn layer<S>() -> impl Layer<S>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    // It has no filter of its own against events, since that would panic on `fmt().finish()`.
    (!cfg!(feature = "off") && settings::is_switched_on()).then_some(Spans)
}

struct Spans;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Spans {
    fn on_enter(&self, span: &Id, context: Context<'_, S>) {
        if let Some(metadata) = context.metadata(span) {
            Entries::with(&context, |entries| entries.enter(span, metadata));
        }
    }

    fn on_exit(&self, span: &Id, context: Context<'_, S>) {
        Entries::with(&context, |entries| entries.exit(span, &context));
    }
}
