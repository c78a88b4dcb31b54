//! A timed function drops its values in the same order as an untimed twin.

#![deny(warnings)]

use std::cell::RefCell;
use std::future::{Future, pending};
use std::task::{Context, Waker};

thread_local! {
    static DROPPED: RefCell<Vec<&'static str>> = const { RefCell::new(Vec::new()) };
}

struct Noisy(&'static str);

impl Drop for Noisy {
    fn drop(&mut self) {
        DROPPED.with_borrow_mut(|dropped| dropped.push(self.0));
    }
}

impl Noisy {
    fn length(&self) -> usize {
        self.0.len()
    }
}

macro_rules! twin {
    ($(#[$attribute:meta])* $module:ident) => {
        $(#[$attribute])*
        #[allow(clippy::needless_pass_by_value, unused_variables)]
        mod $module {
            use super::{Noisy, pending};

            pub struct Owner(pub Noisy);

            impl Owner {
                pub fn sync(self, a: Noisy, _: Noisy, (b, _): (Noisy, Noisy)) -> usize {
                    let local = Noisy("local");
                    Noisy("temporary").length() + self.0.length()
                }

                pub async fn waits(self, a: Noisy, _: Noisy, (b, c): (Noisy, Noisy), wait: bool) -> usize {
                    let local = Noisy("local");
                    let length = self.0.length() + b.length();
                    if wait {
                        drop(a);
                        pending::<()>().await;
                    }
                    Noisy("temporary").length() + length
                }
            }
        }

        fn $module() -> Vec<&'static str> {
            let owner = || $module::Owner(Noisy("self"));
            let pair = || (Noisy("b"), Noisy("c"));
            owner().sync(Noisy("a"), Noisy("_"), pair());
            for (polled, wait) in [(true, false), (true, true), (false, false)] {
                let mut future = Box::pin(owner().waits(Noisy("a"), Noisy("_"), pair(), wait));
                if polled {
                    let poll = future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
                    assert_eq!(poll.is_pending(), wait);
                }
            }
            DROPPED.take()
        }
    };
}
twin!(plain);
twin!(
    #[gpu_timed::gpu_timed]
    timed
);

pub fn main() {
    assert_eq!(timed(), plain());
}
