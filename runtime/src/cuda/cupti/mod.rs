//! CUPTI: callbacks that tell where work is queued, and records that tell when it ran.

mod callback;
mod calls;
mod records;

use std::env;
use std::ffi::{c_char, c_void};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub(crate) use callback::{Operation, Teardown, Watcher};
pub(crate) use calls::Queues;
pub(crate) use records::{Delivery, Record};

use super::driver::Driver;
use super::library::{self, functions};

/// The records' layouts are known from this CUDA release on.
const OLDEST_MAJOR: u32 = 12;
const MULTIPLE_SUBSCRIBERS: u32 = 39;

functions!(Functions {
    get_version = "cuptiGetVersion"(*mut u32);
    get_result_string = "cuptiGetResultString"(u32, *mut *const c_char);
    get_timestamp = "cuptiGetTimestamp"(*mut u64);
    subscribe = "cuptiSubscribe"(*mut usize, callback::Callback, *mut c_void);
    unsubscribe = "cuptiUnsubscribe"(usize);
    enable_callback = "cuptiEnableCallback"(u32, usize, u32, u32);
    register_buffers = "cuptiActivityRegisterCallbacks"(records::Request, records::Complete);
    activity_enable = "cuptiActivityEnable"(u32);
    activity_disable = "cuptiActivityDisable"(u32);
    flush_all = "cuptiActivityFlushAll"(u32);
    next_record = "cuptiActivityGetNextRecord"(*mut u8, usize, *mut *const u8);
});

/// CUPTI, with us as its one subscriber.
pub(crate) struct Cupti {
    call: Functions,
    /// Kernel names are copied out of the records only if they will be shown.
    keeps_names: bool,
}

static CUPTI: OnceLock<Cupti> = OnceLock::new();

/// CUPTI, if launches are being watched.
#[inline]
pub(crate) fn watching() -> Option<&'static Cupti> {
    CUPTI.get()
}

/// Starts reporting to `W`. The error gives the cause and the fix.
///
/// CUPTI waits here for any work that is already on the GPU.
pub(crate) fn watch<W: Watcher>(
    driver: &Driver,
    library: Option<&Path>,
    keeps_names: bool,
) -> Result<(), String> {
    const TAKEN: &str = "another profiler, such as Nsight, is using CUPTI; run without it";
    // Such a tool attaches at cuInit, which may be still to come.
    if env::var_os("CUDA_INJECTION64_PATH").is_some_and(|tool| !tool.is_empty()) {
        return Err(TAKEN.to_owned());
    }
    let call = load(driver.version / 1000, library)?;
    let mut subscriber = 0;
    // SAFETY: the pointer is to a local, and the callback stays loaded for the life of the process.
    let mut status = unsafe {
        (call.subscribe)(&raw mut subscriber, callback::on_callback::<W>, std::ptr::null_mut())
    };
    if status == 0 {
        status = callback::enable(&call, subscriber);
        if status == 0 {
            // SAFETY: these callbacks, too, stay loaded.
            status = unsafe { (call.register_buffers)(records::on_request, records::on_complete) };
        }
        if status != 0 {
            // SAFETY: the subscriber is ours.
            unsafe { (call.unsubscribe)(subscriber) };
        }
    }
    match status {
        0 => {
            CUPTI.get_or_init(|| Cupti { call, keeps_names });
            Ok(())
        }
        MULTIPLE_SUBSCRIBERS => Err(TAKEN.to_owned()),
        error => Err(format!(
            "CUPTI did not start ({}); set GPU_TIMED_CUPTI to the libcupti of CUDA {}.{}",
            library::error_name(error, call.get_result_string),
            driver.version / 1000,
            driver.version % 1000 / 10,
        )),
    }
}

/// The first libcupti that is new enough for the driver.
fn load(driver_major: u32, chosen: Option<&Path>) -> Result<Functions, String> {
    let mut cause = match chosen {
        Some(path) => format!("{} did not load", path.display()),
        None => "libcupti was not found".to_owned(),
    };
    for path in candidates(driver_major, chosen) {
        let Some(library) = library::open(path.as_os_str()) else {
            continue;
        };
        match Functions::resolve(library) {
            Ok(call)
                if major_version(&call) >= OLDEST_MAJOR.max(driver_major.saturating_sub(1)) =>
            {
                return Ok(call);
            }
            Ok(_) => cause = format!("{} is too old for this driver", path.display()),
            Err(missing) => cause = format!("{} lacks {missing}", path.display()),
        }
    }
    Err(format!(
        "{cause}; install CUPTI {driver_major} (it comes with the CUDA toolkit), or set \
         GPU_TIMED_CUPTI to its path"
    ))
}

fn candidates(driver_major: u32, chosen: Option<&Path>) -> Vec<PathBuf> {
    let names = [driver_major, driver_major.saturating_sub(1), driver_major + 1]
        .map(|major| format!(".{major}"))
        .into_iter()
        .chain([String::new()])
        .map(|ending| format!("libcupti.so{ending}"));
    let folders = match chosen {
        Some(folder) if folder.is_dir() => vec![folder.to_owned()],
        Some(file) => return vec![file.to_owned()],
        None => {
            let toolkits = ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CONDA_PREFIX"]
                .into_iter()
                .filter_map(|name| env::var_os(name).map(PathBuf::from))
                .filter(|root| root.is_absolute())
                .chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
            let inside =
                |root: PathBuf| ["lib64", "lib", "extras/CUPTI/lib64"].map(|sub| root.join(sub));
            // A bare name comes first, for the loader's own search.
            [PathBuf::new()].into_iter().chain(toolkits.flat_map(inside)).collect()
        }
    };
    names.flat_map(|name| folders.iter().map(move |folder| folder.join(&name))).collect()
}

/// The CUDA release that a CUPTI belongs to.
fn major_version(call: &Functions) -> u32 {
    let mut version = 0;
    // SAFETY: the pointer is to a local.
    unsafe { (call.get_version)(&raw mut version) };
    // CUPTI counted its versions one by one until CUDA 13. CUDA 12.1 still says 18, as 11.8 does.
    match version {
        ..18 => 11,
        18..130_000 => 12,
        _ => version / 10_000,
    }
}
