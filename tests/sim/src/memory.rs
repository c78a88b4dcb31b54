//! Device memory, which is host memory that the driver owns, and copies.

use std::collections::BTreeMap;

use crate::cupti::{Params, traced};
use crate::entry::{Out, call, enter, query};
use crate::error::{Code, HOST_MEMORY_ALREADY_REGISTERED, INVALID_VALUE, Result, misuse};
use crate::state::{Gpu, Handle};
use crate::stream::synchronize;
use crate::work::{Work, submit};

pub type Address = usize;

const TOTAL_BYTES: usize = 80 << 30;
/// What each driver object is charged, so that a leak shows as lost device memory.
const OBJECT_BYTES: usize = 64;

/// The values are CUPTI's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    ToDevice = 1,
    ToHost = 2,
    OnDevice = 8,
}

#[derive(Default)]
pub struct Memory {
    /// Each with its context.
    allocations: BTreeMap<Address, (Handle, Box<[u8]>)>,
    /// Each with its context and length.
    registered: BTreeMap<Address, (Handle, usize)>,
}

impl Memory {
    pub fn ranges(&self) -> usize {
        self.allocations.len() + self.registered.len()
    }

    pub fn free_all(&mut self, context: Handle) {
        self.allocations.retain(|_, (owner, _)| *owner != context);
        self.registered.retain(|_, (owner, _)| *owner != context);
    }

    pub fn device(&mut self, address: Address, bytes: usize) -> &mut [u8] {
        let nearest = self.allocations.range_mut(..=address).next_back();
        nearest
            .and_then(|(start, (_, data))| data.get_mut(address - start..)?.get_mut(..bytes))
            .unwrap_or_else(|| misuse(&format!("{address:#x} is not device memory")))
    }

    pub fn is_registered(&self, context: Handle, address: Address, bytes: usize) -> bool {
        let nearest = self.registered.range(..=address).next_back();
        nearest.is_some_and(|(start, &(owner, length))| {
            owner == context && address + bytes <= start + length
        })
    }

    pub fn copy(&mut self, to: Address, from: Address, bytes: usize, direction: Direction) {
        let mut pointer = |address, is_host| {
            if is_host { address as *mut u8 } else { self.device(address, bytes).as_mut_ptr() }
        };
        let from = pointer(from, direction == Direction::ToDevice);
        let to = pointer(to, direction == Direction::ToHost);
        // SAFETY: device ranges were just checked, and the caller vouches for host ranges.
        unsafe { to.copy_from(from, bytes) };
    }
}

impl Gpu {
    fn allocate(&mut self, bytes: usize) -> Result<Address> {
        let data = vec![0; bytes.max(1)].into_boxed_slice();
        let (context, address) = (self.current_context()?, data.as_ptr() as Address);
        self.memory.allocations.insert(address, (context, data));
        Ok(address)
    }

    fn free(&mut self, address: Address) -> Result {
        let freed = self.memory.allocations.remove(&address);
        freed.map(drop).ok_or(INVALID_VALUE)
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAlloc_v2(address: Out<Address>, bytes: usize) -> Code {
    query("cuMemAlloc", address, |gpu| {
        gpu.check_unsafe_call()?;
        gpu.allocate(bytes)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFree_v2(address: Address) -> Code {
    const NAME: &str = "cuMemFree_v2";
    traced(245, NAME, &address, |_| {
        let mut gpu = enter(NAME)?;
        gpu.check_unsafe_call()?;
        gpu.free(address)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAllocAsync(address: Out<Address>, bytes: usize, stream: Handle) -> Code {
    const NAME: &str = "cuMemAllocAsync";
    let params = Params(address.as_ptr(), bytes, stream, ());
    traced(598, NAME, &params, |_| {
        let mut gpu = enter(NAME)?;
        gpu.use_stream(stream)?;
        address.write(gpu.allocate(bytes)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFreeAsync(address: Address, stream: Handle) -> Code {
    const NAME: &str = "cuMemFreeAsync";
    traced(600, NAME, &Params(address, stream, (), ()), |_| {
        let mut gpu = enter(NAME)?;
        gpu.use_stream(stream)?;
        gpu.free(address)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) -> Code {
    total.write(TOTAL_BYTES);
    query("cuMemGetInfo", free, |gpu| {
        gpu.current_context()?;
        let allocations = gpu.memory.allocations.values();
        let allocated: usize = allocations.map(|(_, data)| data.len()).sum();
        Ok(TOTAL_BYTES - allocated - OBJECT_BYTES * gpu.live_objects())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostRegister_v2(address: Address, bytes: usize, _flags: u32) -> Code {
    call("cuMemHostRegister", |gpu| {
        let context = gpu.current_context()?;
        gpu.check_unsafe_call()?;
        if gpu.memory.registered.contains_key(&address) {
            return Err(HOST_MEMORY_ALREADY_REGISTERED);
        }
        gpu.memory.registered.insert(address, (context, bytes));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostGetDevicePointer_v2(out: Out<Address>, host: Address, _flags: u32) -> Code {
    query("cuMemHostGetDevicePointer", out, |gpu| {
        let context = gpu.current_context()?;
        let is_mapped = gpu.memory.is_registered(context, host, 1);
        is_mapped.then_some(host).ok_or(INVALID_VALUE)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemsetD8Async(to: Address, value: u8, bytes: usize, stream: Handle) -> Code {
    const NAME: &str = "cuMemsetD8Async";
    traced(216, NAME, &Params(to, value, bytes, stream), |id| {
        submit(NAME, stream, id, |_| Work::Set { to, value, bytes })
    })
}

/// With a `stream` parameter the copy is asynchronous. Without, it runs on the legacy stream.
macro_rules! copy {
    ($name:ident, $id:literal, $direction:ident $(, $stream:ident)?) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            to: Address,
            from: Address,
            bytes: usize
            $(, $stream: Handle)?
        ) -> Code {
            let (name, direction) = (stringify!($name), Direction::$direction);
            let stream: Option<Handle> = None$(.or(Some($stream)))?;
            let params = Params(to, from, bytes, stream.unwrap_or(0));
            traced($id, name, &params, |id| {
                submit(name, params.3, id, |_| Work::Copy { to, from, bytes, direction })?;
                stream.map_or_else(|| synchronize(name, 0), |_| Ok(()))
            })
        }
    };
}

copy!(cuMemcpyHtoD_v2, 276, ToDevice);
copy!(cuMemcpyHtoDAsync_v2, 277, ToDevice, stream);
copy!(cuMemcpyDtoH_v2, 278, ToHost);
copy!(cuMemcpyDtoHAsync_v2, 279, ToHost, stream);
copy!(cuMemcpyDtoDAsync_v2, 281, OnDevice, stream);
