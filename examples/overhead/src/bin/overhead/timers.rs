//! Each way of using gpu-timed, and hotpath, as a [`Timer`].

use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use cudarc::driver::CudaStream;
use gpu_timed::{AsStream, StreamRef, gpu_timed};
use gpu_timed_overhead::peers::Timer;

/// `DECLARED` keeps the calls made under `use_stream` apart from the rest.
pub struct Bare<const DECLARED: bool>;

impl<const DECLARED: bool> Timer for Bare<DECLARED> {
    #[gpu_timed]
    #[inline(never)]
    fn call<const SITE: u8, R>(&self, body: impl FnOnce() -> R) -> R {
        body()
    }
}

pub struct Parameter<'a>(pub &'a Arc<CudaStream>);

impl AsStream for Parameter<'_> {
    fn as_stream(&self) -> Option<StreamRef<'_>> {
        self.0.as_stream()
    }
}

impl Timer for Parameter<'_> {
    #[gpu_timed]
    #[inline(never)]
    fn call<const SITE: u8, R>(&self, body: impl FnOnce() -> R) -> R {
        body()
    }
}

pub struct Named<'a>(pub &'a Arc<CudaStream>);

impl Timer for Named<'_> {
    #[gpu_timed(stream = self.0)]
    #[inline(never)]
    fn call<const SITE: u8, R>(&self, body: impl FnOnce() -> R) -> R {
        body()
    }
}

pub struct Async;

impl Timer for Async {
    #[inline(never)]
    fn call<const SITE: u8, R>(&self, body: impl FnOnce() -> R) -> R {
        #[gpu_timed]
        async fn task<const SITE: u8, R>(body: impl FnOnce() -> R) -> R {
            std::future::ready(body()).await
        }

        match pin!(task::<SITE, R>(body)).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(result) => result,
            Poll::Pending => unreachable!("the task waits for nothing"),
        }
    }
}

pub struct Scope;

impl Timer for Scope {
    #[inline(never)]
    fn call<const SITE: u8, R>(&self, body: impl FnOnce() -> R) -> R {
        let _scope = gpu_timed::scope!("scope");
        body()
    }
}

#[derive(Default)]
pub struct Label {
    prefill: Cell<bool>,
}

impl Timer for Label {
    #[gpu_timed(label = if self.prefill.get() { "prefill" } else { "decode" })]
    #[inline(never)]
    fn call<const SITE: u8, R>(&self, body: impl FnOnce() -> R) -> R {
        self.prefill.set(!self.prefill.get());
        body()
    }
}

pub struct Sampled<const ONE_IN: u64>;

impl<const ONE_IN: u64> Timer for Sampled<ONE_IN> {
    #[gpu_timed(sample = ONE_IN)]
    #[inline(never)]
    fn call<const SITE: u8, R>(&self, body: impl FnOnce() -> R) -> R {
        body()
    }
}

#[cfg(feature = "hotpath")]
pub struct Hotpath;

#[cfg(feature = "hotpath")]
impl Hotpath {
    /// Starts hotpath for the rest of the process. It never reports, which is in its favour.
    pub fn start() -> Self {
        static STARTED: std::sync::Once = std::sync::Once::new();
        STARTED
            .call_once(|| std::mem::forget(hotpath::HotpathGuardBuilder::new("overhead").build()));
        Self
    }
}

#[cfg(feature = "hotpath")]
impl Timer for Hotpath {
    #[hotpath::measure]
    #[inline(never)]
    fn call<const SITE: u8, R>(&self, body: impl FnOnce() -> R) -> R {
        body()
    }
}
