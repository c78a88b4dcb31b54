//! What the driver says of each GPU.

use std::ffi::CStr;

use super::driver::Driver;
use super::handles::DeviceHandle;

const INTEGRATED: u32 = 18;
const MEMORY_CLOCK_RATE: u32 = 36;
const GLOBAL_MEMORY_BUS_WIDTH: u32 = 37;
const COMPUTE_CAPABILITY_MAJOR: u32 = 75;
const COMPUTE_CAPABILITY_MINOR: u32 = 76;
const MPS_ENABLED: u32 = 133;

#[derive(Default)]
pub(crate) struct Device {
    pub(crate) name: Option<String>,
    pub(crate) uuid: Option<[u8; 16]>,
    pub(crate) peak_bytes_per_second: Option<u64>,
    pub(super) compute_capability: (u32, u32),
    pub(super) is_under_mps: bool,
}

impl Driver {
    /// The GPUs by ordinal, or `None` until the host has initialised CUDA and found one.
    pub(crate) fn devices(&self) -> Option<&[Device]> {
        if self.devices.get().is_none() {
            let (_, count) = self.count_devices();
            if count > 0 {
                let _ =
                    self.devices.set((0..count).map(|n| self.device(DeviceHandle(n))).collect());
            }
        }
        self.known_devices()
    }

    /// What [`devices`](Self::devices) has found. Calls no CUDA function.
    pub(crate) fn known_devices(&self) -> Option<&[Device]> {
        self.devices.get().map(Vec::as_slice)
    }

    fn device(&self, device: DeviceHandle) -> Device {
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: the pointer is to a local. A driver that lacks the attribute leaves it alone.
            unsafe { (self.call.device_get_attribute)(&raw mut value, attribute, device) };
            value
        };
        let mut name = [0; 256];
        // SAFETY: the length given is the buffer's.
        let status = unsafe { (self.call.device_get_name)(name.as_mut_ptr(), 256, device) };
        let name = CStr::from_bytes_until_nul(&name).ok().filter(|_| status == 0);
        let peak = peak_bandwidth(attribute(MEMORY_CLOCK_RATE), attribute(GLOBAL_MEMORY_BUS_WIDTH));
        Device {
            name: name.map(|name| name.to_string_lossy().into_owned()),
            uuid: self.uuid(device),
            // An integrated GPU shares the host's memory, of which these two say too little.
            peak_bytes_per_second: peak.filter(|_| attribute(INTEGRATED) == 0),
            compute_capability: (
                attribute(COMPUTE_CAPABILITY_MAJOR),
                attribute(COMPUTE_CAPABILITY_MINOR),
            ),
            is_under_mps: attribute(MPS_ENABLED) != 0,
        }
    }

    fn uuid(&self, device: DeviceHandle) -> Option<[u8; 16]> {
        let (get_uuid, mut uuid) = (self.device_get_uuid?, [0; 16]);
        // SAFETY: the pointer is to a local of the size of a `CUuuid`.
        (unsafe { get_uuid(&raw mut uuid, device) } == 0).then_some(uuid)
    }
}

/// The driver gives the clock such that every kind of memory makes two transfers in a cycle.
fn peak_bandwidth(kilohertz: u32, bus_bits: u32) -> Option<u64> {
    let bytes_per_millisecond = 2 * u64::from(kilohertz) * u64::from(bus_bits / 8);
    bytes_per_millisecond.checked_mul(1000).filter(|&peak| peak > 0)
}
