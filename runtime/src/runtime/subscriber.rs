//! Takes CUPTI's callbacks: launches go to the thread's probe, and teardowns wait for our readers.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::worker::{POLL_PERIOD, Request};
use super::{RUNTIME, Runtime, start};
use crate::cuda::cupti::{Cupti, DriverCall, Effect, Queues, Resource, Subscriber};
use crate::cuda::{Context, ContextHandle};
use crate::os::KeepErrno;
use crate::probe::Thread;
use crate::settings::settings;
use crate::sync::lock;

/// The host's release waits this long for a round at most.
const LONGEST_ROUND: Duration = Duration::from_millis(200);

#[inline]
fn watching() -> Option<&'static Cupti> {
    if start::is_forked_child() { None } else { RUNTIME.shared.watching() }
}

impl Subscriber for Runtime {
    #[inline]
    fn call_begins(call: &DriverCall) {
        let Some(cupti) = watching() else { return };
        super::with_thread(|thread| {
            RUNTIME.prepare_for(call);
            thread.driver_call_begins(cupti, call);
        });
    }

    #[inline]
    fn call_returns(call: &DriverCall) {
        let Some(cupti) = watching() else { return };
        super::with_thread(|thread| {
            thread.driver_call_returns(cupti, call);
            RUNTIME.recover_from(call);
        });
    }

    /// Our own release of a context is reported too.
    fn resource_changes(change: Resource) {
        let Some(cupti) = watching() else { return };
        match change {
            Resource::ContextCreated => _ = RUNTIME.live_contexts.fetch_add(1, Relaxed),
            Resource::ContextEnds(context) => {
                RUNTIME.live_contexts.fetch_sub(1, Relaxed);
                Thread::ignoring(|| {
                    RUNTIME.close_context(context);
                    let _errno = KeepErrno::new();
                    RUNTIME.ledger().end_context(context);
                });
            }
            Resource::StreamEnds(stream) => {
                Thread::ignoring(|| RUNTIME.shared.streams.close(stream));
            }
            _ => _ = super::with_thread(|thread| thread.graph_changes(cupti, change)),
        }
    }

    fn detached() {
        Self::with_cupti(|cupti| {
            cupti.abandon();
            let cause = "CUPTI met a fatal error and detached itself; see its release notes";
            RUNTIME.note_unwatched(cause.to_owned());
        });
    }

    fn with_cupti(work: impl FnOnce(&Cupti)) {
        if let Some(cupti) = watching() {
            Thread::ignoring(|| work(cupti));
        }
    }
}

fn is_teardown(effect: Effect) -> bool {
    use Effect::{DestroyContext, DestroyGreenContext, ReleaseDevice, ResetDevice};
    matches!(effect, DestroyContext | DestroyGreenContext | ReleaseDevice | ResetDevice)
}

impl Runtime {
    #[inline]
    fn prepare_for(&self, call: &DriverCall) {
        match call.effect {
            effect if effect.holds_driver() => _ = self.driver_holders.fetch_add(1, Relaxed),
            Effect::Queue(Queues::Cooperative, _) => self.prepare_for_cooperative_launch(),
            Effect::BeginCapture | Effect::Instantiate => self.may_restart.store(false, Relaxed),
            Effect::DestroyStream => self.shared.streams.close(call.stream()),
            effect if is_teardown(effect) => self.prepare_for_teardown(call),
            _ => {}
        }
    }

    #[inline]
    fn recover_from(&self, call: &DriverCall) {
        if let Some(error) = call.fault() {
            self.fault.store(error, Relaxed);
        }
        if call.effect.holds_driver() || is_teardown(call.effect) {
            // Watching may have begun in the middle of the call.
            let _ = self.driver_holders.fetch_update(Relaxed, Relaxed, |it| it.checked_sub(1));
        }
        if is_teardown(call.effect) {
            self.shared.streams.end_release();
        }
        if matches!(call.effect, Effect::DestroyGreenContext) {
            let green_teardowns = &mut lock(&self.reading).green_teardowns;
            *green_teardowns = green_teardowns.saturating_sub(1);
        }
    }

    fn prepare_for_cooperative_launch(&self) {
        let (Some(driver), Some(cupti)) = (self.shared.driver.get(), watching()) else { return };
        self.check_devices();
        cupti.check_cooperative_launch(driver.known_devices().unwrap_or_default());
        if cupti.is_tracing() && !cupti.can_trace() {
            let _errno = KeepErrno::new();
            self.ask_worker(Request::Routine, LONGEST_ROUND);
        }
    }

    #[cold]
    fn prepare_for_teardown(&self, call: &DriverCall) {
        let _errno = KeepErrno::new();
        let contexts = self.contexts();
        let is_named = |context: &&&Context| match call.device() {
            Some(device) => context.is_primary && context.device == device,
            None => !context.is_primary && Some(context.handle) == call.given_context(),
        };
        let named = contexts.iter().filter(is_named);
        match call.effect {
            // A host that drops a context and opens another must get a new one.
            Effect::ReleaseDevice => {
                for context in named.filter(|context| context.is_kept()) {
                    context.was_released.store(true, Relaxed);
                    self.ask_worker(Request::LetGo, LONGEST_ROUND);
                }
            }
            // Nothing says which of our contexts it is.
            Effect::DestroyGreenContext => {
                if contexts.iter().any(|context| !context.is_primary) {
                    self.ask_worker(Request::Read, LONGEST_ROUND);
                }
                lock(&self.reading).green_teardowns += 1;
            }
            Effect::DestroyContext | Effect::ResetDevice => named.for_each(|context| {
                self.wait_until_read(context);
                self.close_context(context.handle);
            }),
            _ => {}
        }
        self.driver_holders.fetch_add(1, Relaxed);
        self.shared.streams.begin_release();
    }

    /// Holds up a teardown for the samples that it would destroy. It would wait for their work anyway.
    fn wait_until_read(&self, context: &Context) {
        let began = Instant::now();
        while let Some(left) = settings().exit_wait.checked_sub(began.elapsed())
            && self.worker.ask(Request::Read, |waited| waited < left)
            && !lock(&self.reading).events.is_idle(context, Duration::ZERO)
        {
            std::thread::sleep(POLL_PERIOD);
        }
    }

    fn close_context(&self, handle: ContextHandle) {
        self.contexts().iter().filter(|context| context.handle == handle).for_each(|it| it.close());
        self.shared.streams.close_in(handle);
    }
}
