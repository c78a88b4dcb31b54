//! Where NVIDIA's release notes say that CUPTI is unsafe or wrong, so that less of it is used.

use std::path::Path;
use std::time::Duration;

use super::Cupti;
use crate::clock::{Tick, Timestamp};
use crate::cuda::Device;
use crate::os;

pub(super) const TAKEN: &str = "another profiler, such as Nsight, is using CUPTI; run without it";

const CUPTI_12_8: u32 = 26;
const CUPTI_13_0_0: u32 = 130_000;
const CONFIDENTIAL_COMPUTING: u32 = 41;
const TURING: (u32, u32) = (7, 5);
const HOPPER: (u32, u32) = (9, 0);
const BLACKWELL: (u32, u32) = (10, 0);
/// Setting the system's clock moves CUPTI's by less than this. Another source moves it by decades.
const LONGEST_CLOCK_STEP: Duration = Duration::from_secs(365 * 24 * 3600);

/// Fails, with the cause and the fix, where we must not even subscribe.
pub(super) fn check_machine() -> Result<(), String> {
    // Nsight Systems, Nsight Compute and compute-sanitizer attach at cuInit, which is still to come.
    let tools = ["CUDA_INJECTION64_PATH", "NVIDIA_PROCESS_INJECTION_XML_TARGET_SETTINGS"];
    if tools.into_iter().any(|name| std::env::var_os(name).is_some_and(|set| !set.is_empty())) {
        return Err(TAKEN.to_owned());
    }
    if Path::new("/etc/nv_tegra_release").exists() && !os::is_root() {
        return Err("on Jetson, CUPTI needs root".to_owned());
    }
    Ok(())
}

impl Cupti {
    /// Call this once subscribed.
    pub(super) fn check_version(&self) {
        if self.version == CUPTI_13_0_0 {
            self.refuse_tracing(
                "CUPTI 13.0.0 can deadlock or crash when they are turned off; install CUDA 13.0 \
                 Update 1 or later, or set GPU_TIMED_CUPTI to its libcupti"
                    .to_owned(),
            );
        }
    }

    /// For a child whose parent could not finalize before the fork. Tracing would hang in it.
    #[cfg(target_os = "linux")]
    pub(crate) fn note_lost_thread(&self) {
        self.refuse_tracing(
            "CUPTI cannot take them in the child of a process with several threads; fork before \
             starting any"
                .to_owned(),
        );
    }

    pub(crate) fn check_devices(&self, devices: &[Device]) {
        if let Some(needed) = devices.iter().find_map(|device| needs(self.version, device)) {
            self.refuse_tracing(format!(
                "this CUPTI does not support the GPU; set GPU_TIMED_CUPTI to the libcupti of {needed}"
            ));
        }
    }

    /// Call this before a cooperative launch.
    pub(crate) fn check_cooperative_launch(&self, devices: &[Device]) {
        if devices.iter().any(|device| device.is_under_mps && device.compute_capability < HOPPER) {
            self.refuse_tracing(
                "tracing a cooperative launch under MPS can hang this GPU; run without MPS"
                    .to_owned(),
            );
        }
    }

    /// libtorch's profiler takes the buffers and replaces the clock, and does not say so.
    pub(crate) fn check_timestamps(&self) {
        if !self.can_trace() {
            return;
        }
        let offset = self.timestamp().0.wrapping_sub(Tick::now().0);
        let first = *self.clock_offset.get_or_init(|| offset);
        self.check_clock(Timestamp(offset), Timestamp(first));
    }

    /// Whether two times that should be close are on one clock.
    pub(super) fn check_clock(&self, one: Timestamp, other: Timestamp) -> bool {
        let is_same = u128::from(one.0.abs_diff(other.0)) < LONGEST_CLOCK_STEP.as_nanos();
        if !is_same {
            self.note_takeover();
        }
        is_same
    }

    pub(crate) fn note_takeover(&self) {
        self.refuse_tracing(
            "another profiler in this process, such as libtorch's, has taken them over; run without it"
                .to_owned(),
        );
        self.forget_tracing();
    }

    pub(super) fn describe_failure(&self, error: u32) -> String {
        let advice = match error {
            CONFIDENTIAL_COMPUTING => "under confidential computing, event times may be wrong too",
            _ => "set GPU_TIMED_CUPTI to the libcupti that matches the driver",
        };
        format!("CUPTI returned {}; {advice}", self.error_name(error))
    }
}

/// The CUDA release whose CUPTI the device needs, if this version will not do.
fn needs(version: u32, device: &Device) -> Option<&'static str> {
    match device.compute_capability {
        (0, _) => None,
        old if old < TURING && version >= CUPTI_13_0_0 => Some("CUDA 12"),
        new if new >= BLACKWELL && version < CUPTI_12_8 => Some("CUDA 12.8 or later"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_gpu_needs_a_cupti_of_its_time() {
        let fits = |version, compute_capability| {
            needs(version, &Device { compute_capability, ..Device::default() }).is_none()
        };
        assert!(fits(28, (7, 0)) && !fits(130_001, (7, 0)) && fits(130_001, (7, 5)));
        assert!(fits(24, (9, 0)) && !fits(24, (12, 0)) && fits(26, (10, 0)));
    }
}
