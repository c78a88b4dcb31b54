//! Puts every way's measured thread on the same core, since launch cost differs between cores.

/// Runs `work` on the `lane`th core from the last, if there is one.
///
/// Threads inherit their parent's cores, so a timer's own threads must have started before this.
#[cfg(target_os = "linux")]
pub fn on_core<R>(lane: usize, work: impl FnOnce() -> R) -> R {
    const SIZE: usize = size_of::<libc::cpu_set_t>();
    // SAFETY: all zeros is an empty set, every set is `SIZE` bytes, and cores are below its limit.
    unsafe {
        let (mut allowed, mut chosen) = std::mem::zeroed();
        libc::sched_getaffinity(0, SIZE, &raw mut allowed);
        let cores = (0..libc::CPU_SETSIZE as usize).filter(|&core| libc::CPU_ISSET(core, &allowed));
        let Some(core) = cores.rev().nth(lane) else {
            return work();
        };
        libc::CPU_SET(core, &mut chosen);
        libc::sched_setaffinity(0, SIZE, &raw const chosen);
        let result = work();
        libc::sched_setaffinity(0, SIZE, &raw const allowed);
        result
    }
}

/// Runs `work` on any core.
#[cfg(not(target_os = "linux"))]
pub fn on_core<R>(_lane: usize, work: impl FnOnce() -> R) -> R {
    work()
}
