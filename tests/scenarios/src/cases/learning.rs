//! What is learnt from one call and used for later ones.

use gpu_timed::report::Reason;
use gpu_timed::{gpu_timed, use_stream};

use crate::host::{Gpu, Lane, MS, US, hidden};
use crate::runner::{Run, Slack, Suite};

pub fn add(suite: &mut Suite) {
    let check = |run: &Run| {
        let lost = [(Reason::NoStream, 5)];
        let (samples, unmeasured) = if run.is_watched { (6, &[][..]) } else { (1, &lost[..]) };
        run.counts("hidden[moved]", samples, unmeasured);
        run.reads("hidden[moved]", MS, Slack::QueueEmpty);
    };
    suite.add("learning/after-a-declaration", after_a_declaration, check).also_unwatched();
    let check = |run: &Run| run.measures("works_elsewhere", 5, MS, Slack::QueueEmpty);
    suite.add("learning/only-a-wait-on-the-named-stream", only_a_wait, check);
    let check = |run: &Run| run.measures("hidden[request]", 10, MS, Slack::Threads);
    suite.add("learning/a-thread-for-each-request", a_thread_for_each_request, check);
    let check = |run: &Run| run.counts("hidden[request]", 40, &[]);
    suite.add("learning/new-threads-on-other-streams", new_threads_on_other_streams, check);
    let check = |run: &Run| run.counts("works_if", 3, &[(Reason::NoGpuWork, 20)]);
    suite.add("learning/late-first-work", late_first_work, check);
}

fn after_a_declaration() {
    let gpu = Gpu::open();
    let (first, second) = (gpu.lane(), gpu.lane());
    {
        let _declared = use_stream(&first.stream);
        hidden("moved", &first, MS);
    }
    gpu.sync();
    drop(first);
    (0..5).for_each(|_| hidden("moved", &second, MS));
    gpu.sync();
}

#[gpu_timed(stream = named.stream)]
fn works_elsewhere(named: &Lane, other: &Lane) {
    other.spin(MS);
    named.wait_for(named);
}

fn only_a_wait() {
    let gpu = Gpu::open();
    let (named, other) = (gpu.lane(), gpu.lane());
    for _ in 0..5 {
        works_elsewhere(&named, &other);
        gpu.sync();
    }
}

fn a_thread_for_each_request() {
    let gpu = Gpu::open();
    let lane = gpu.lane();
    for _ in 0..10 {
        // Unlike the end of a scope, a join waits for the thread's destructors.
        std::thread::scope(|scope| scope.spawn(|| hidden("request", &lane, MS)).join().unwrap());
    }
    gpu.sync();
}

fn new_threads_on_other_streams() {
    let gpu = Gpu::open();
    let lanes = [gpu.lane(), gpu.lane()];
    for request in 0..40 {
        let lane = &lanes[request / 5 % 2];
        std::thread::scope(|scope| scope.spawn(|| hidden("request", lane, US)).join().unwrap());
    }
    gpu.sync();
}

#[gpu_timed]
fn works_if(has_work: bool, lane: &Lane) {
    if has_work {
        lane.spin(MS);
    }
}

fn late_first_work() {
    let gpu = Gpu::open();
    let lane = gpu.lane();
    (0..23).for_each(|call| works_if(call >= 20, &lane));
    gpu.sync();
}
