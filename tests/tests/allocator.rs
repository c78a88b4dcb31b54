//! Runs `ui/allocator.rs` in a process of its own, where a hang can be told from a slow test.

#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(100);

/// Returns what the program printed on stdout and on stderr.
fn run(name: &str, has_driver: bool, settings: &[(&str, &str)]) -> [String; 2] {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("allocator").join(name);
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    let simulator = std::env::current_exe().unwrap().with_file_name("libgpu_timed_sim.so");
    for library in ["libcuda.so.1", "libcuda.so", "libcupti.so.13"].map(|it| folder.join(it)) {
        // The loader stops at a file that is no library, which hides a real driver.
        if has_driver { symlink(&simulator, library) } else { fs::write(library, "") }.unwrap();
    }

    let outputs = ["stdout", "stderr"].map(|file| folder.join(file));
    let mut child = Command::new(env!("CARGO_BIN_EXE_timed-allocator"))
        .args(has_driver.then_some("cuda"))
        .env_clear()
        .env("LD_LIBRARY_PATH", &folder)
        .envs(settings.iter().copied())
        .stdout(File::create(&outputs[0]).unwrap())
        .stderr(File::create(&outputs[1]).unwrap())
        .spawn()
        .unwrap();
    let began = Instant::now();
    while child.try_wait().unwrap().is_none() && began.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(20));
    }
    child.kill().unwrap();
    let status = child.wait().unwrap();
    let printed = outputs.map(|file| fs::read_to_string(file).unwrap());
    assert!(status.success(), "{status} after {:?}: {}", began.elapsed(), printed[1]);
    printed
}

#[track_caller]
fn assert_timed([counts, summary]: [String; 2], on_gpu: u64) {
    assert_eq!(counts, format!("3200 steps, {on_gpu} on the GPU, 3200 blocks\n"), "{summary}");
    assert!(summary.contains("dealloc"), "{summary}");
}

#[test]
fn with_no_driver() {
    assert_timed(run("no-driver", false, &[]), 0);
}

#[test]
fn watched() {
    assert_timed(
        run("watched", true, &[("GPU_TIMED_WARMUP", "0"), ("GPU_TIMED_SAMPLE", "1")]),
        3200,
    );
}

#[test]
fn watched_within_the_budget() {
    let [counts, summary] = run("budget", true, &[]);
    let on_gpu = counts.split(' ').nth(2).unwrap().parse().unwrap();
    assert!(on_gpu >= 4 * 20, "the first 20 calls of each row are always measured: {summary}");
    assert_timed([counts, summary], on_gpu);
}

#[test]
fn unwatched() {
    assert_timed(run("unwatched", true, &[("GPU_TIMED_WATCH", "0")]), 0);
}

#[test]
fn turned_off() {
    let printed = run("off", true, &[("GPU_TIMED", "off")]);
    assert_eq!(printed, ["0 steps, 0 on the GPU, 0 blocks\n", ""]);
}
