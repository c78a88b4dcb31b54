//! Both ends of a scenario's process.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output, Stdio};
use std::sync::mpsc::channel;
use std::time::Duration;

use super::run::REPORT;
use super::{Driver, Ending, Run, Scenario, Target, libraries};

/// Runs the scenario's program in this process.
pub fn play(scenario: &Scenario) {
    // SAFETY: no other thread runs yet, and both calls only change this process.
    unsafe {
        // A shell starts background jobs with SIGINT ignored.
        libc::signal(libc::SIGINT, libc::SIG_DFL);
        // No core dump for the scenarios that abort.
        libc::setrlimit(libc::RLIMIT_CORE, &std::mem::zeroed());
    }
    (scenario.program)();
}

/// Runs the scenario in a new process and an empty folder, and waits for it.
pub fn start(scenario: &Scenario, target: Target) -> Run {
    let [folder, libraries] = [(); 2].map(|()| tempfile::tempdir().expect("a temporary folder"));
    let mut command = Command::new(std::env::current_exe().expect("this program's path"));
    command.args(["--play", &scenario.name]);
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        let finds_real_cupti = target == Target::Gpu && text == "GPU_TIMED_CUPTI";
        if (text.starts_with("GPU_TIMED") || text.starts_with("GPU_SIM")) && !finds_real_cupti {
            command.env_remove(name);
        }
    }
    if target == Target::Simulator || scenario.driver == Driver::Missing {
        libraries::install(scenario.driver, libraries.path()).expect("the driver is installed");
        command.env("LD_LIBRARY_PATH", libraries.path());
    }
    command
        .current_dir(&folder)
        .env("GPU_TIMED_OUTPUT", REPORT)
        .env("RUST_BACKTRACE", "0")
        .envs(scenario.environment.iter().copied());
    let (ending, output) = finish(command, scenario.timeout(target));
    Run::new(scenario, target, ending, &output, folder)
}

fn finish(mut command: Command, timeout: Duration) -> (Ending, Output) {
    command.stdin(Stdio::null());
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let child = command.spawn().expect("the scenario starts");
    let (pid, (sender, ended)) = (child.id().cast_signed(), channel());
    std::thread::spawn(move || sender.send(child.wait_with_output().expect("its output")));
    let Ok(output) = ended.recv_timeout(timeout) else {
        // SAFETY: this is our own child, which has not been waited for.
        unsafe { libc::kill(pid, libc::SIGKILL) };
        return (Ending::TimedOut, ended.recv().expect("its output"));
    };
    let ending = match output.status.signal() {
        Some(signal) => Ending::Signal(signal),
        None => Ending::Exit(output.status.code().expect("it exited")),
    };
    (ending, output)
}
