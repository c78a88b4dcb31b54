//! Hand-written event pairs around the same functions that have the attribute.

use std::any::type_name;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use candle_core::cuda::cudarc::driver::CudaStream;
use gpu_timed_overhead::peers::{PooledPairs, Timer};

thread_local! {
    static PAIRS: RefCell<Option<Pairs>> = const { RefCell::new(None) };
}

struct Pairs {
    pool: PooledPairs,
    /// The one function that gets them, if not all do.
    only: Option<u8>,
    names: RefCell<BTreeMap<u8, &'static str>>,
}

/// Runs the body of `Owner::forward`, which is the function numbered `SITE`.
pub fn around<const SITE: u8, Owner, R>(body: impl FnOnce() -> R) -> R {
    PAIRS.with_borrow(|pairs| match pairs {
        Some(pairs) if pairs.only.is_none_or(|only| only == SITE) => {
            pairs.names.borrow_mut().insert(SITE, type_name::<Owner>());
            pairs.pool.call::<SITE, R>(body)
        }
        _ => body(),
    })
}

/// Runs `work` with pairs on one function or on all. Returns each one's number, type and median in ns.
pub fn with_pairs<R>(
    stream: &Arc<CudaStream>,
    only: Option<u8>,
    work: impl FnOnce() -> R,
) -> (R, Vec<((u8, &'static str), f64)>) {
    PAIRS.set(Some(Pairs { pool: PooledPairs::new(stream), only, names: RefCell::default() }));
    let result = work();
    let Pairs { pool, names, .. } = PAIRS.take().expect("it was set above");
    pool.finish();
    let medians = pool.take_readings().unwrap_or_default().medians_ns;
    (result, names.take().into_iter().zip(medians).collect())
}
