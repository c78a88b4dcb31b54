//! Puts the simulated driver, or a broken one, where the loader will find it.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::Driver;

/// A shared library of this workspace, beside this program or where Cargo builds dependencies.
pub fn built_library(file: &str) -> PathBuf {
    let program = std::env::current_exe().expect("this program's path");
    let places = [Path::new("deps").join(file), file.into()];
    let mut paths = places.iter().map(|place| program.with_file_name(place));
    paths
        .find(|path| path.exists())
        .unwrap_or_else(|| panic!("{file} must be beside {}", program.display()))
}

/// Fills `folder`, which goes on `LD_LIBRARY_PATH`.
pub fn install(driver: Driver, folder: &Path) -> io::Result<()> {
    let simulator = || built_library("libgpu_timed_sim.so");
    let library = folder.join("libcuda.so.1");
    match driver {
        Driver::Any | Driver::Simulated => symlink(simulator(), &library)?,
        Driver::Lacking(symbols) => fs::write(&library, hide(fs::read(simulator())?, symbols))?,
        // The loader stops at a file that is no library, so this hides a real driver too.
        Driver::Missing => fs::write(&library, "")?,
    }
    // One file under all these names is loaded once, so the driver, CUPTI and NVML share their state.
    symlink(&library, folder.join("libcuda.so"))?;
    symlink(&library, folder.join("libnvidia-ml.so.1"))?;
    symlink(&library, folder.join("libcupti.so.13"))
}

/// Misspells each symbol in the dynamic string table, which comes before any other text.
fn hide(mut library: Vec<u8>, symbols: &[&str]) -> Vec<u8> {
    for symbol in symbols {
        let entry = format!("\0{symbol}\0").into_bytes();
        let found = library.windows(entry.len()).position(|at| at == entry);
        library[found.expect("the simulator has this symbol") + 1] = b'_';
    }
    library
}
