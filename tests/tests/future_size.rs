//! A timed future needs about the memory and the stack of its untimed twin.

use std::future::ready;
use std::hint::black_box;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

const BIG: usize = 16 << 10;

struct Big([u8; BIG]);

macro_rules! twin {
    ($(#[$attribute:meta])* $module:ident) => {
        $(#[$attribute])*
        mod $module {
            use super::{BIG, Big, black_box, ready};

            /// Returns an address on the stack.
            async fn inner() -> usize {
                let held = [0_u8; BIG];
                ready(()).await;
                black_box(&held);
                super::top_of_stack()
            }

            fn middle() -> impl Future<Output = usize> {
                async move { inner().await }
            }

            pub async fn outer() -> usize {
                middle().await
            }

            pub async fn holds(first: Big, mut second: Big) {
                ready(()).await;
                black_box((&first.0, &mut second));
            }

            pub async fn passes<F: Future>(future: F) -> F::Output {
                future.await
            }
        }
    };
}
twin!(plain);
twin!(
    #[gpu_timed::gpu_timed]
    timed
);

#[inline(never)]
fn top_of_stack() -> usize {
    let local = 0_u8;
    black_box(&raw const local).addr()
}

fn stack_used(future: impl Future<Output = usize>) -> usize {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(deepest) => top_of_stack().abs_diff(deepest),
        Poll::Pending => panic!("nothing here waits"),
    }
}

#[test]
fn no_copy_of_the_future_is_on_the_stack() {
    let (plain, timed) = (stack_used(plain::outer()), stack_used(timed::outer()));
    assert!(timed < plain + BIG / 2, "{timed} bytes against {plain}");
}

#[test]
fn a_parameter_is_not_copied_to_look_for_a_stream() {
    let big = || Big([0; BIG]);
    let plain = size_of_val(&plain::holds(big(), big()));
    let timed = size_of_val(&timed::holds(big(), big()));
    assert!(timed < plain + BIG / 2, "{timed} bytes against {plain}");

    // The timed body needs a place of its own for the parameter.
    let plain = size_of_val(&plain::passes(ready(big())));
    let timed = size_of_val(&timed::passes(ready(big())));
    assert!(timed < plain + BIG + BIG / 2, "{timed} bytes against {plain}");
}
