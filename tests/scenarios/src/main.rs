//! Whole-process scenarios. This program runs each by starting itself again, then checks the exit
//! status, stderr and the JSON report.

#[cfg(target_os = "linux")]
mod cases;
#[cfg(target_os = "linux")]
mod host;
#[cfg(target_os = "linux")]
mod runner;

#[cfg(target_os = "linux")]
fn main() -> std::process::ExitCode {
    runner::main(&cases::all())
}

#[cfg(not(target_os = "linux"))]
fn main() {
    println!("the scenarios need Linux");
}
