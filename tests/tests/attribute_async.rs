//! Async functions are timed while they run, not while their future is made. Needs no GPU.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::thread;

use async_trait::async_trait;
use gpu_timed::report::{Function, Reason};
use gpu_timed::{gpu_timed, scope};

fn poll<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

fn finish<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(output) = poll(future.as_mut()) {
            return output;
        }
    }
}

/// Waits once, then runs a scope with this label. The scope's caller shows what was being timed.
async fn work(label: &str) {
    let mut waited = false;
    poll_fn(|_| if std::mem::replace(&mut waited, true) { Poll::Ready(()) } else { Poll::Pending })
        .await;
    let _scope = scope!("work", label = label);
}

/// The chains of timed callers through which `work(label)` ran, innermost caller first.
fn callers(label: &str) -> Vec<Vec<String>> {
    let tree = gpu_timed::report().tree;
    let chain = |first| {
        std::iter::successors(first, |&at: &usize| tree[at].parent)
            .map(|at| tree[at].function.name.replace("attribute_async::", ""))
            .collect()
    };
    tree.iter()
        .filter(|node| node.function.label.as_deref() == Some(label))
        .map(|node| chain(node.parent))
        .collect()
}

fn row(name: &str) -> Function {
    let mut functions = gpu_timed::report().functions.into_iter();
    functions.find(|row| row.name.ends_with(name)).unwrap()
}

#[gpu_timed]
async fn first() {
    work("first").await;
}

#[gpu_timed]
async fn second() {
    work("second").await;
    inner().await;
}

#[gpu_timed]
async fn inner() {
    work("inner").await;
}

#[test]
fn interleaved_tasks_do_not_nest_and_may_change_thread() {
    let (mut first, mut second) = (pin!(first()), pin!(second()));
    assert!(poll(first.as_mut()).is_pending());
    assert!(poll(second.as_mut()).is_pending());
    finish(work("between"));
    finish(first);
    thread::scope(|threads| threads.spawn(|| finish(second)).join().unwrap());

    assert_eq!(callers("between"), [[""; 0]]);
    assert_eq!(callers("first"), [["first"]]);
    assert_eq!(callers("second"), [["second"]]);
    assert_eq!(callers("inner"), [["inner", "second"]]);
    assert_eq!(row("::second").calls, 1);
}

#[gpu_timed]
async fn cancelled() {
    work("cancelled").await;
}

#[test]
fn a_cancelled_call_is_counted() {
    assert!(poll(pin!(cancelled())).is_pending());
    let row = row("::cancelled");
    assert_eq!((row.calls, row.unmeasured.get(&Reason::Cancelled)), (1, Some(&1)));
}

#[gpu_timed]
#[expect(clippy::manual_async_fn)]
fn makes_future() -> impl Future<Output = ()> {
    async { work("made").await }
}

#[test]
fn a_returned_future_is_timed() {
    finish(makes_future());
    assert_eq!(callers("made"), [["makes_future"]]);
}

#[async_trait]
trait Serve {
    async fn serve(&self, label: &str);
}

/// One implementation for each way to stack the attributes.
macro_rules! stacked {
    ($($server:ident: $(#[$on_impl:meta])* impl $(#[$on_method:meta])* fn;)*) => {
        $(
            struct $server;

            $(#[$on_impl])*
            impl Serve for $server {
                $(#[$on_method])*
                async fn serve(&self, label: &str) {
                    work(label).await;
                }
            }
        )*

        #[test]
        fn attributes_stack_in_any_order() {
            $(
                let label = stringify!($server);
                finish($server.serve(label));
                assert_eq!(callers(label), [[format!("{label}::serve")]]);
            )*
        }
    };
}
stacked! {
    Before: #[gpu_timed] #[async_trait] impl fn;
    After: #[async_trait] #[gpu_timed] impl fn;
    Method: #[async_trait] impl #[gpu_timed] fn;
    Both: #[async_trait] #[gpu_timed] impl #[gpu_timed] fn;
    Outside: #[async_trait] impl #[gpu_timed] #[tracing::instrument(skip_all)] fn;
    Inside: #[async_trait] impl #[tracing::instrument(skip_all)] #[gpu_timed] fn;
}

#[gpu_timed]
#[tracing::instrument]
async fn instrumented_inside() {
    work("instrumented").await;
}

#[tracing::instrument]
#[gpu_timed]
async fn instrumented_outside() {
    instrumented_inside().await;
}

#[test]
fn instrument_leaves_names_alone() {
    finish(instrumented_outside());
    assert_eq!(callers("instrumented"), [["instrumented_inside", "instrumented_outside"]]);
}
