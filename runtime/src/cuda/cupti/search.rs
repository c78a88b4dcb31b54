//! Where libcupti may be.

use std::env;
use std::path::{Path, PathBuf};

use crate::os;

/// The files to try, best first.
pub(super) fn candidates(driver_major: u32, chosen: Option<&Path>) -> Vec<PathBuf> {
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
    let on_disk = names.flat_map(|name| folders.iter().map(move |folder| folder.join(&name)));
    // Two copies in one process get in each other's way.
    let loaded = os::loaded_library("libcupti.so").filter(|_| chosen.is_none());
    loaded.into_iter().chain(on_disk).collect()
}
