//! Host functions, which run in stream order on a thread of the driver's.

use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::mpsc::{Receiver, Sender, channel};

use crate::clock::{Moment, POLL_INTERVAL};
use crate::cupti::{Params, traced};
use crate::entry::{Caller, acting_as};
use crate::error::Code;
use crate::gate::Gate;
use crate::state::{Handle, lock};
use crate::work::{Work, submit};

thread_local!(static NEXT_TAKES: Cell<u64> = const { Cell::new(0) });

#[derive(Clone, Copy)]
pub struct HostFunction {
    function: unsafe extern "C" fn(user: usize),
    user: usize,
    nanos: u64,
}

struct Job {
    host: HostFunction,
    start: Moment,
    done: &'static Gate,
}

impl HostFunction {
    /// Runs it at `start`, and tells when it ends.
    pub fn queue(self, start: Moment) -> Moment {
        static JOBS: LazyLock<Sender<Job>> = LazyLock::new(|| {
            let (sender, jobs) = channel();
            std::thread::spawn(move || serve(&jobs));
            sender
        });
        let done = Gate::closed();
        JOBS.send(Job { host: self, start, done }).expect("the thread never ends");
        // `done` opens after the gates before it, so it stands for them too.
        Moment { gate: Some(done), ..start.after(self.nanos) }
    }
}

fn serve(jobs: &Receiver<Job>) {
    let mut waiting: Vec<Job> = Vec::new();
    loop {
        if waiting.is_empty() {
            waiting.extend(jobs.recv());
        }
        waiting.extend(jobs.try_iter());
        let Some(due) = waiting.iter().position(|job| job.start.is_reached()) else {
            std::thread::sleep(POLL_INTERVAL);
            continue;
        };
        let Job { host, start, done } = waiting.remove(due);
        lock().thread().clock = start.reading;
        // SAFETY: the host gave this function for this argument.
        acting_as(Caller::HostFunction, || unsafe { (host.function)(host.user) });
        done.open();
    }
}

/// Gives the virtual time of the next host function that this thread queues.
#[unsafe(no_mangle)]
extern "C" fn simNextHostFunctionTakes(nanos: u64) {
    NEXT_TAKES.set(nanos);
}

#[unsafe(no_mangle)]
extern "C" fn cuLaunchHostFunc(
    stream: Handle,
    function: unsafe extern "C" fn(usize),
    user: usize,
) -> Code {
    const NAME: &str = "cuLaunchHostFunc";
    let host = HostFunction { function, user, nanos: NEXT_TAKES.take() };
    traced(527, NAME, &Params(stream, function, user, ()), |correlation| {
        submit(NAME, stream, correlation, |_| Work::Host(host))
    })
}
