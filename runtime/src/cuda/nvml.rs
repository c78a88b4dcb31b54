//! NVML's counters of the time for which a GPU's clocks were held down. Any call here may take long.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_int};
use std::fmt::Write;

use super::library::{self, functions};
use crate::report::{Nanos, Throttle};

/// The ids of the fields. Idle GPUs and clocks that a user has set have other fields.
///
/// Drivers before CUDA 13.0 Update 1 have settings at 269 to 271, and 75 for the first of them.
const FIELDS: [(Throttle, u32); 6] = [
    (Throttle::PowerCap, 74),
    (Throttle::Thermal, 75),
    (Throttle::SyncBoost, 76),
    (Throttle::Thermal, 269),
    (Throttle::HardwareThermal, 270),
    (Throttle::PowerBrake, 271),
];
/// `unsigned long`, `unsigned long long` and `long long`. No setting has one of these.
const COUNTER_TYPES: [u32; 3] = [2, 3, 4];

functions!(Functions {
    init = "nvmlInit_v2"();
    device_by_uuid = "nvmlDeviceGetHandleByUUID"(*const c_char, *mut NvmlDevice);
    field_values = "nvmlDeviceGetFieldValues"(NvmlDevice, c_int, *mut FieldValue);
});

pub(crate) type Counters = BTreeMap<Throttle, Nanos>;

/// An `nvmlDevice_t`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct NvmlDevice(usize);

/// An `nvmlFieldValue_t`.
#[derive(Default)]
#[repr(C)]
pub(super) struct FieldValue {
    id: u32,
    scope: u32,
    timestamp: i64,
    latency: i64,
    value_type: u32,
    status: u32,
    value: u64,
}

/// The started library. It is never shut down, since the host may be using it too.
pub(crate) struct Nvml(Functions);

impl Nvml {
    pub(crate) fn open() -> Option<Self> {
        let name = if cfg!(windows) { "nvml.dll" } else { "libnvidia-ml.so.1" };
        let call = Functions::resolve(library::open(name.as_ref())?).ok()?;
        // SAFETY: the call has no arguments, and counts its callers.
        (unsafe { (call.init)() } == 0).then_some(Self(call))
    }

    /// NVML numbers the GPUs in its own order, and sees those that are hidden from CUDA.
    pub(crate) fn device(&self, uuid: [u8; 16]) -> Option<NvmlDevice> {
        let (uuid, mut device) = (CString::new(uuid_text(uuid)).ok()?, NvmlDevice(0));
        // SAFETY: the pointers are to a C string and a local.
        (unsafe { (self.0.device_by_uuid)(uuid.as_ptr(), &raw mut device) } == 0).then_some(device)
    }

    /// Those that the GPU has. They count from some time before this process.
    pub(crate) fn counters(&self, device: NvmlDevice) -> Counters {
        let mut values = FIELDS.map(|(_, id)| FieldValue { id, ..FieldValue::default() });
        let count = c_int::try_from(values.len()).unwrap_or(0);
        // SAFETY: NVML gave the handle, and the count is the array's.
        let status = unsafe { (self.0.field_values)(device, count, values.as_mut_ptr()) };
        let counters = FIELDS.into_iter().zip(values).filter(|(_, field)| {
            status == 0 && field.status == 0 && COUNTER_TYPES.contains(&field.value_type)
        });
        counters.map(|((cause, _), field)| (cause, Nanos(field.value))).collect()
    }
}

/// Such as `GPU-00112233-4455-6677-8899-aabbccddeeff`.
fn uuid_text(uuid: [u8; 16]) -> String {
    let mut text = "GPU".to_owned();
    for (index, byte) in uuid.into_iter().enumerate() {
        let dash = if matches!(index, 0 | 4 | 6 | 8 | 10) { "-" } else { "" };
        let _ = write!(text, "{dash}{byte:02x}");
    }
    text
}
