//! Where libcupti may be. This runs before `main`, so it only reads variables and a few folders.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::os;

/// The files to try, best first.
pub(super) fn candidates(driver_major: u32, chosen: Option<&Path>) -> Vec<PathBuf> {
    let majors = [driver_major, driver_major.saturating_sub(1), driver_major + 1];
    let names = majors.map(|major| format!("libcupti.so.{major}"));
    let names = names.into_iter().chain(["libcupti.so".to_owned()]);
    let folders = match chosen {
        Some(folder) if folder.is_dir() => vec![folder.to_owned()],
        Some(file) => return vec![file.to_owned()],
        // A bare name comes first, for the loader's own search. Wheels come before toolkits, because
        // a PyTorch that is imported later is bound to whichever copy has been loaded.
        None => [PathBuf::new()].into_iter().chain(wheels(majors)).chain(toolkits()).collect(),
    };
    let on_disk = names.flat_map(|name| folders.iter().map(move |folder| folder.join(&name)));
    // Two copies in one process get in each other's way. A bundled one may have a hash in its name.
    let loaded = os::loaded_library("libcupti").filter(|_| chosen.is_none());
    loaded.into_iter().chain(on_disk).collect()
}

fn toolkits() -> impl Iterator<Item = PathBuf> {
    roots(&["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CONDA_PREFIX"])
        .chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from))
        .flat_map(|root| ["lib64", "lib", "extras/CUPTI/lib64"].map(|inside| root.join(inside)))
}

/// The library folders of NVIDIA's wheels in the active Python environments.
fn wheels(majors: [u32; 3]) -> impl Iterator<Item = PathBuf> {
    roots(&["VIRTUAL_ENV", "CONDA_PREFIX"])
        .chain(root_of_python_on_path())
        // Debian's pip installs under `/usr/local` for the Python in `/usr`.
        .flat_map(|root| ["lib", "local/lib"].map(|inside| root.join(inside)))
        .flat_map(|lib| fs::read_dir(lib).into_iter().flatten().flatten())
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"python3"))
        .flat_map(|python| ["site-packages", "dist-packages"].map(|it| python.path().join(it)))
        .flat_map(move |packages| {
            // From CUDA 13 on, all the wheels of a release share one folder.
            let wheels = majors.map(|major| format!("cu{major}")).into_iter();
            let wheels = wheels.chain(["cuda_cupti".to_owned()]);
            wheels.map(move |wheel| packages.join("nvidia").join(wheel).join("lib"))
        })
        .filter(|folder| folder.is_dir())
}

/// Container images often activate an environment by `PATH` alone.
fn root_of_python_on_path() -> Option<PathBuf> {
    let has_python = |folder: &PathBuf| folder.is_absolute() && folder.join("python3").exists();
    Some(env::split_paths(&env::var_os("PATH")?).find(has_python)?.parent()?.to_owned())
}

/// The folders that these variables name. A relative one would load code from wherever we are run.
fn roots(variables: &[&str]) -> impl Iterator<Item = PathBuf> {
    variables.iter().filter_map(env::var_os).map(PathBuf::from).filter(|root| root.is_absolute())
}
