//! Why calls have no GPU time, and what to do about it.

use std::collections::BTreeSet;

use super::{Clock, Notes, Remark, figures, units};
use crate::limits::{DEPTH, LABELS, NODES, PENDING_CALLS};
use crate::report::{Function, Reason, Shortfall, Topic};

impl Notes<'_> {
    pub(super) fn unmeasured(&self) -> Vec<Remark> {
        let reasons: BTreeSet<Reason> = self
            .functions
            .iter()
            .flat_map(|function| function.unmeasured.keys().copied())
            .collect();
        reasons.into_iter().filter_map(|reason| self.explain(reason)).collect()
    }

    pub(super) fn lower_bounds(&self) -> impl Iterator<Item = String> {
        let causes = [
            (
                Shortfall::OtherThreads,
                "another thread launched work meanwhile that may be theirs. If it is, pass it \
                 `gpu_timed::current()` and call `enter()` on that there.",
            ),
            (
                Shortfall::UntracedWork,
                "work with no kernel record, such as untimed launches just before or a host function, hides \
                 where they began or ended. Synchronise before the call, and before it returns.",
            ),
        ];
        causes.into_iter().filter_map(|(shortfall, cause)| {
            let calls_of =
                |function: &Function| function.lower_bounds.get(&shortfall).copied().unwrap_or(0);
            let affected = self.those(|function| calls_of(function) > 0);
            let calls = units::counted(self.sum(calls_of), "call");
            (!affected.is_empty())
                .then(|| format!("lower bound for {calls} of {}: {cause}", self.titles(&affected)))
        })
    }

    fn explain(&self, reason: Reason) -> Option<Remark> {
        let is_noted = |topic| self.report.notes.iter().any(|note| note.topic == topic);
        // A capture needs no comment once its replays have been timed.
        let calls_of = |function: &Function| match reason {
            Reason::Captured if function.replay_samples > 0 || figures::is_all_warmup(function) => {
                0
            }
            _ => function.unmeasured_for(reason),
        };
        let affected = self.those(|function| calls_of(function) > 0);
        let no_gpu_at_all = self.tree.clock == Clock::Host && is_noted(Topic::Driver);
        if affected.is_empty() || (reason == Reason::NoDriver && no_gpu_at_all) {
            return None;
        }
        let calls =
            format!("{} of {}", units::counted(self.sum(calls_of), "call"), self.titles(&affected));
        let cause = match reason {
            Reason::DriverError if is_noted(Topic::DriverError) => {
                "the driver error below.".to_owned()
            }
            Reason::NoRecords if is_noted(Topic::Watching) => {
                "they needed kernel records; see below.".to_owned()
            }
            _ => cause_and_fix(reason),
        };
        let text = match reason {
            Reason::NoGpuWork => format!("{calls} {cause}"),
            Reason::SampledOut => {
                let all = self.sum(figures::steady_calls);
                let measured = all.saturating_sub(self.sum(calls_of)) as f64 / all.max(1) as f64;
                format!(
                    "measured {} of {}; {cause}",
                    units::percent(measured),
                    units::counted(all, "call")
                )
            }
            _ => format!("no GPU time for {calls}: {cause}"),
        };
        Some(Remark { text, is_warning: !matches!(reason, Reason::NoGpuWork | Reason::SampledOut) })
    }
}

fn cause_and_fix(reason: Reason) -> String {
    let limit = |limit: usize| units::count(limit as u64);
    match reason {
        Reason::NoDriver => "there is no usable CUDA driver or device. Check that nvidia-smi works here.".into(),
        Reason::NoStream => "the stream is not known. Add `stream = <your stream>` to the outermost #[gpu_timed], or \
             `let _stream = gpu_timed::use_stream(&stream);` before the calls.".into(),
        Reason::NoGpuWork => "queued nothing on the GPU, so there is host time only. If another thread works for it, \
             pass that thread `gpu_timed::current()`.".into(),
        Reason::SampledOut => "~ marks an estimate. GPU_TIMED_SAMPLE=1 measures all.".into(),
        Reason::Captured => "the work was captured into a CUDA graph, and no replay was timed. Time the function that \
             launches the graph.".into(),
        Reason::OtherStream => "the work went to another stream than the one being timed. Later releases time it all.".into(),
        Reason::FirstWork => "the function had never queued anything before, so it was not being timed. Its later \
             calls are. Name the stream to time them all.".into(),
        Reason::StreamDestroyed => "the stream was destroyed during the call. Keep it until the function has returned.".into(),
        Reason::ContextDestroyed => "the context was destroyed or reset before the time was read. Synchronise and call \
             gpu_timed::report() before that.".into(),
        Reason::DriverError => "the driver returned an error, as it does after a kernel fault. Look for one with \
             compute-sanitizer.".into(),
        Reason::NoRecords => "CUPTI gave no record of some of the work. Call it more than once on one stream, so \
             that events time it, or synchronise before it returns.".into(),
        Reason::OverlappingReplays => "replays of one capture ran at the same time. Capture the graph once for each \
             stream that it runs on.".into(),
        Reason::Unfinished => "the GPU had not finished when the report was made. Synchronise first to include the work.".into(),
        Reason::StillRunning => "still running when the report was made. Time the functions inside, or a part with \
             `scope!`.".into(),
        Reason::ChangedThread => "the span was exited on another thread. Use `Instrument`, and hold no guard across an await.".into(),
        Reason::Cancelled => "the future was dropped before it completed. Time the steps inside it to see how far it got.".into(),
        Reason::Backlog => format!(
            "{} calls, or twice as many launches, were already waiting for the GPU. Look for a stalled stream, or measure fewer calls with `sample = N`.",
            limit(PENDING_CALLS)
        ),
        Reason::TooDeep => format!("timed calls were nested more than {} deep. Time an outer function instead.", limit(DEPTH)),
        Reason::TooManyRows => format!(
            "there is room for {} labels for each function and {} rows. Use coarser labels, or time fewer functions.",
            limit(LABELS),
            limit(NODES)
        ),
    }
}
