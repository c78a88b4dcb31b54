//! The scenario's own process.

use std::time::Duration;

/// A number from `/proc/self/status`.
pub fn status(field: &str) -> u64 {
    let text = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = text.lines().find_map(|line| line.strip_prefix(field));
    let value = line.unwrap().split_whitespace().nth(1);
    value.unwrap().parse().unwrap()
}

pub fn resident_mb() -> f64 {
    status("VmRSS") as f64 * 1024.0 / 1e6
}

pub fn peak_resident_mb() -> f64 {
    status("VmHWM") as f64 * 1024.0 / 1e6
}

/// What `malloc` has handed out and not got back.
pub fn allocated_mb() -> f64 {
    // SAFETY: the call only reads the allocator's counters.
    let heap = unsafe { libc::mallinfo2() };
    (heap.uordblks + heap.hblkhd) as f64 / 1e6
}

/// Sends `signal` to this process, as a terminal or `kill` would.
pub fn send(signal: i32) {
    // SAFETY: the target is this process.
    unsafe { libc::kill(libc::getpid(), signal) };
}

pub fn die_of(signal: i32) {
    send(signal);
    std::thread::sleep(Duration::from_secs(20));
    panic!("the process outlived signal {signal}");
}

/// `action` is `SIG_DFL` or `SIG_IGN`.
pub fn set_action(signal: i32, action: libc::sighandler_t) {
    // SAFETY: neither action runs any code.
    unsafe { libc::signal(signal, action) };
}

/// Repeats `work` on a thread that exit does not wait for.
pub fn keep_doing(work: impl Fn() + Send + 'static) {
    // The work panics once the driver has shut down, which must not change the exit status.
    let previous = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.to_string().contains("DEINITIALIZED") {
            previous(panic);
        }
    }));
    std::thread::spawn(move || {
        // Dropping what it holds would panic again, and so abort.
        let work = Box::leak(Box::new(work));
        loop {
            work();
        }
    });
}
