//! Where libcupti is found. Each scenario lays out its folders, and then starts again in them.

use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::host::{Gpu, MS, hidden};
use crate::runner::{Run, Slack, Suite, built_library};

const IS_LAID_OUT: &str = "SCENARIO_IS_LAID_OUT";
const WHEEL_12: &str = "lib/python3.11/site-packages/nvidia/cuda_cupti/lib/libcupti.so.12";
const WHEEL_13: &str = "lib/python3.13t/site-packages/nvidia/cu13/lib/libcupti.so.13";
const DEBIAN: &str = "local/lib/python3.12/dist-packages/nvidia/cu13/lib/libcupti.so.13";

pub fn add(suite: &mut Suite) {
    let mut add = |name, lay_out: Box<dyn Fn(&mut Command) + Send + Sync>| {
        let check = |run: &Run| run.measures("hidden[step]", 5, MS, Slack::QueueEmpty);
        suite.add(format!("cupti-search/{name}"), move || play(&lay_out), check).simulated();
    };
    for (name, variable, file) in [
        ("venv-12", "VIRTUAL_ENV", WHEEL_12),
        ("venv-13", "VIRTUAL_ENV", WHEEL_13),
        ("conda-wheel", "CONDA_PREFIX", WHEEL_13),
        ("conda-package", "CONDA_PREFIX", "lib/libcupti.so.13"),
    ] {
        add(name, Box::new(move |again| _ = again.env(variable, install(file))));
    }
    add("python-on-path", Box::new(python_on_path));
    add("python-before-toolkit", Box::new(python_before_toolkit));
    add("loaded", Box::new(|_| loaded("libcupti.so.13")));
    add("loaded-renamed", Box::new(|_| loaded("libcupti-1a2b3c4d.so.13")));
}

fn play(lay_out: &dyn Fn(&mut Command)) {
    if env::var_os(IS_LAID_OUT).is_none() {
        let mut again = Command::new(env::current_exe().unwrap());
        again.args(env::args_os().skip(1)).env(IS_LAID_OUT, "1");
        fs::remove_file(on_loaders_path("libcupti.so.13")).unwrap();
        lay_out(&mut again);
        panic!("{}", again.exec());
    }
    let lane = Gpu::open().lane();
    for _ in 0..5 {
        hidden("step", &lane, MS);
    }
}

fn on_loaders_path(file: &str) -> PathBuf {
    Path::new(&env::var_os("LD_LIBRARY_PATH").unwrap()).join(file)
}

/// A path in the scenario's folder, whose own folder exists.
fn place(file: &str) -> PathBuf {
    let path = env::current_dir().unwrap().join(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    path
}

/// Makes an environment that has the driver's own CUPTI as `file`.
fn install(file: &str) -> PathBuf {
    symlink(on_loaders_path("libcuda.so.1"), place(&format!("env/{file}"))).unwrap();
    place("env")
}

/// A copy has its own state, so as CUPTI it starts and then reports nothing.
fn copy_simulator(to: &Path) {
    fs::copy(built_library("libgpu_timed_sim.so"), to).unwrap();
}

fn python_on_path(again: &mut Command) {
    fs::write(place("env/bin/python3"), "").unwrap();
    let folders = [place("elsewhere/bin"), install(DEBIAN).join("bin")];
    again.env("PATH", env::join_paths(folders).unwrap());
}

fn python_before_toolkit(again: &mut Command) {
    copy_simulator(&place("toolkit/lib64/libcupti.so.13"));
    again.env("VIRTUAL_ENV", install(WHEEL_13)).env("CUDA_HOME", place("toolkit"));
}

/// Loading the driver loads a file of this name, while the loader's path offers another CUPTI.
fn loaded(name: &str) {
    let (file, driver) = (place(name), on_loaders_path("libcuda.so.1"));
    copy_simulator(&file);
    fs::remove_file(&driver).unwrap();
    symlink(file, driver).unwrap();
    copy_simulator(&on_loaders_path("libcupti.so.13"));
}
