//! How tests steer the simulator: `GPU_SIM_*` variables and `sim*` functions.

use std::ffi::{CStr, c_char};
use std::sync::LazyLock;
use std::time::Duration;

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
    /// `GPU_SIM_INTEGRATED=1`: the devices share the host's memory, as a Jetson's does.
    pub is_integrated: bool,
    /// `GPU_SIM_CAPABILITY`: the compute capability, as in 90 for 9.0.
    pub capability: u32,
    /// `GPU_SIM_MPS=1`: the devices are shared through MPS.
    pub has_mps: bool,
    /// `GPU_SIM_NVML_OLD=1`: NVML's fields are those of CUDA 12.9.
    pub is_nvml_old: bool,
    /// `GPU_SIM_NVML_START_MS`: real time that `nvmlInit` takes.
    pub nvml_start: Duration,
    /// `GPU_SIM_NVML_READ_MS`: real time that each reading after the first takes.
    pub nvml_later_readings: Duration,
    /// `GPU_SIM_RACE_US`: real time that recording an event, or beginning or ending a capture, takes.
    race: Duration,
}

pub fn knobs() -> &'static Knobs {
    static KNOBS: LazyLock<Knobs> = LazyLock::new(|| {
        let number = |name| std::env::var(name).ok()?.parse::<u32>().ok();
        let millis = |name| Duration::from_millis(number(name).unwrap_or(0).into());
        Knobs {
            devices: number("GPU_SIM_DEVICES").unwrap_or(2) as usize,
            is_stub: number("GPU_SIM_STUB") == Some(1),
            has_real_clock: number("GPU_SIM_REAL_CLOCK") == Some(1),
            is_ideal: number("GPU_SIM_IDEAL") == Some(1),
            cupti_version: number("GPU_SIM_CUPTI_VERSION").unwrap_or(130_001),
            is_cupti_taken: number("GPU_SIM_CUPTI_TAKEN") == Some(1),
            is_integrated: number("GPU_SIM_INTEGRATED") == Some(1),
            capability: number("GPU_SIM_CAPABILITY").unwrap_or(90),
            has_mps: number("GPU_SIM_MPS") == Some(1),
            is_nvml_old: number("GPU_SIM_NVML_OLD") == Some(1),
            nvml_start: millis("GPU_SIM_NVML_START_MS"),
            nvml_later_readings: millis("GPU_SIM_NVML_READ_MS"),
            race: Duration::from_micros(number("GPU_SIM_RACE_US").unwrap_or(0).into()),
        }
    });
    &KNOBS
}

/// Gives other threads the time to run into this one.
pub fn widen_race() {
    std::thread::sleep(knobs().race);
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

/// How many events, streams, modules, graphs and memory ranges exist.
#[unsafe(no_mangle)]
extern "C" fn simLiveObjects() -> usize {
    lock().live_objects()
}

#[unsafe(no_mangle)]
extern "C" fn simEventsRecorded() -> u64 {
    lock().events_recorded
}

#[unsafe(no_mangle)]
extern "C" fn simEarlyReadings() -> u64 {
    lock().early_readings
}

#[unsafe(no_mangle)]
extern "C" fn simWaitingFrees() -> u64 {
    lock().waiting_frees
}
