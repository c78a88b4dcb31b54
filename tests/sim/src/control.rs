//! How tests steer the simulator: `GPU_SIM_*` variables and `sim*` functions.

use std::ffi::{CStr, c_char};
use std::sync::LazyLock;

use crate::clock::Moment;
use crate::error::{OUT_OF_MEMORY, Result};
use crate::state::{Gpu, lock};

/// What the environment asks for.
#[allow(clippy::struct_excessive_bools, reason = "independent switches")]
pub struct Knobs {
    /// `GPU_SIM_DEVICES`: how many there are.
    pub devices: usize,
    /// `GPU_SIM_STUB=1`: be the toolkit's stub library.
    pub is_stub: bool,
    /// `GPU_SIM_REAL_CLOCK=1`: readings follow the host's clock, as a timeline needs.
    pub has_real_clock: bool,
    /// `GPU_SIM_IDEAL=1`: markers and launches take no GPU time.
    pub is_ideal: bool,
    /// `GPU_SIM_CUPTI_VERSION`: what `cuptiGetVersion` gives.
    pub cupti_version: u32,
    /// `GPU_SIM_CUPTI_TAKEN=1`: another tool has subscribed.
    pub is_cupti_taken: bool,
}

pub fn knobs() -> &'static Knobs {
    static KNOBS: LazyLock<Knobs> = LazyLock::new(|| {
        let number = |name| std::env::var(name).ok()?.parse::<u32>().ok();
        Knobs {
            devices: number("GPU_SIM_DEVICES").unwrap_or(2) as usize,
            is_stub: number("GPU_SIM_STUB") == Some(1),
            has_real_clock: number("GPU_SIM_REAL_CLOCK") == Some(1),
            is_ideal: number("GPU_SIM_IDEAL") == Some(1),
            cupti_version: number("GPU_SIM_CUPTI_VERSION").unwrap_or(130_001),
            is_cupti_taken: number("GPU_SIM_CUPTI_TAKEN") == Some(1),
        }
    });
    &KNOBS
}

/// Driver calls that fail at random.
pub struct Failures {
    names: Vec<String>,
    one_in: u32,
    random: fastrand::Rng,
}

impl Gpu {
    pub fn inject_failure(&mut self, name: &str) -> Result {
        if let Some(failures) = &mut self.failures
            && failures.names.iter().any(|listed| listed == name)
            && failures.random.u32(..failures.one_in) == 0
        {
            return Err(OUT_OF_MEMORY);
        }
        Ok(())
    }
}

/// Makes one in `one_in` calls of the space-separated `names` fail. Zero ends that.
#[unsafe(no_mangle)]
unsafe extern "C" fn simFailCalls(names: *const c_char, one_in: u32, seed: u64) {
    // SAFETY: the caller passes a C string.
    let names = unsafe { CStr::from_ptr(names) }.to_string_lossy();
    lock().failures = (one_in > 0).then(|| Failures {
        names: names.split_whitespace().map(str::to_owned).collect(),
        one_in,
        random: fastrand::Rng::with_seed(seed),
    });
}

/// Moves this thread's virtual clock. The caller lets at least as much real time pass.
#[unsafe(no_mangle)]
extern "C" fn simPause(nanos: u64) {
    let mut gpu = lock();
    let until = gpu.now().after(nanos);
    gpu.catch_up(until);
}

/// This thread's virtual clock.
#[unsafe(no_mangle)]
extern "C" fn simNow() -> u64 {
    lock().now().reading
}

/// Moves this thread's virtual clock to what `simNow` gave another, unless it is later already.
#[unsafe(no_mangle)]
extern "C" fn simCatchUp(reading: u64) {
    lock().catch_up(Moment { reading, ..Moment::default() });
}

/// Keeps timestamp kernels from writing, so that they later come in one burst.
#[unsafe(no_mangle)]
extern "C" fn simHoldStamps(holds: bool) {
    lock().holds_stamps = holds;
}

/// How many events, streams, modules, graphs and memory ranges exist.
#[unsafe(no_mangle)]
extern "C" fn simLiveObjects() -> usize {
    lock().live_objects()
}
