//! Programmatic dependent launches, which need a Hopper GPU or a later one.

use cudarc::driver::sys::{CUlaunchAttribute, CUlaunchAttributeID as Id};

use super::Lane;

pub struct Chain {
    pub lane: Lane,
    kernel: usize,
}

impl Chain {
    pub fn on(lane: Lane) -> Self {
        Self { kernel: lane.load(include_str!("link.ptx"), c"link"), lane }
    }

    /// Takes twice `nanos`, of which the first half may overlap the link before.
    pub fn link(&self, nanos: u64) {
        // SAFETY: a zeroed attribute is valid.
        let mut attribute: CUlaunchAttribute = unsafe { std::mem::zeroed() };
        attribute.id = Id::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
        attribute.value.programmaticStreamSerializationAllowed = 1;
        self.lane.launch_ex(self.kernel, nanos, &mut [attribute]);
    }
}
