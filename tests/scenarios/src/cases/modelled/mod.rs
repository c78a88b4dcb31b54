//! Seeded random programs with helper threads, a bystander, several streams, waits, pauses and
//! backlogs, against a model that shares nothing with the runtime or the simulator.

mod model;
mod play;
mod program;

use gpu_timed::report::{Function, Shortfall};

use crate::runner::{Run, Suite};
use model::Truth;
use program::Program;

const ACTIONS: usize = 100;

pub fn add(suite: &mut Suite) {
    for seed in 0..120 {
        let is_traced = seed % 3 == 2;
        let name = format!("modelled/{seed}{}", if is_traced { "-traced" } else { "" });
        let program = move || Program::random(seed, ACTIONS);
        let play = move || play::play(Box::leak(program().into()));
        let scenario = suite.add(name, play, move |run| check(run, &program(), is_traced));
        scenario.simulated().measuring_all().env("GPU_SIM_IDEAL", "1").is_long = seed >= 12;
        scenario.with_lower_bounds();
        if is_traced {
            scenario.env("GPU_TIMED_KERNELS", "1");
        }
    }
}

fn check(run: &Run, program: &Program, is_traced: bool) {
    let tree = &run.report.tree;
    let label = |row: &Function| row.label.as_ref().map(|label| label.parse::<usize>().unwrap());
    for (number, truth) in model::truths(program) {
        let nodes: Vec<_> =
            tree.iter().filter(|node| label(&node.function) == Some(number)).collect();
        let parents = nodes.iter().map(|node| label(&tree[node.parent?].function));
        run.equal(&format!("call {number}: parents"), parents.collect(), vec![truth.parent]);
        let Some(row) = nodes.first().map(|node| &node.function) else { continue };
        check_times(run, &format!("call {number}"), row, &truth);
        if is_traced {
            let kernels = row.kernels.iter().map(|kernel| kernel.calls).sum();
            run.equal(&format!("call {number}: kernels"), kernels, truth.kernels);
        }
    }
}

fn check_times(run: &Run, name: &str, row: &Function, truth: &Truth) {
    let calls = truth.times.len() as u64;
    run.equal(&format!("{name}: calls and samples"), [row.calls, row.samples], [calls; 2]);
    // A call may be marked when it strays to another stream, or is timed from records behind work
    // that has none.
    let marks: u64 = row.lower_bounds.values().sum();
    let is_excused = row.lower_bounds.keys().all(|&cause| cause == Shortfall::UntracedWork);
    let expected = format!("{name}: few marks, not {:?}", row.lower_bounds);
    run.expect(is_excused && marks <= truth.family + calls / 4, &expected);

    let Some(gpu) = &row.gpu_ns else { return };
    let mut times = truth.times.clone();
    times.sort_unstable();
    // A marked call may read anything up to its true time. Every other must be exact.
    let exact = &times[..times.len().saturating_sub(marks as usize)];
    // From records, a wait of up to 20 µs for another stream may pass for backlog.
    let unseen = if row.record_samples > 0 { 20_000 } else { 0 };
    let last = |times: &[u64]| times.last().copied().unwrap_or(0);
    for (what, read, least, most, summed) in [
        ("total", gpu.total.0, exact.iter().sum(), times.iter().sum(), calls),
        ("min", gpu.min.0, if marks == 0 { times[0] } else { 0 }, times[0], 1),
        ("max", gpu.max.0, last(exact), last(&times), 1),
    ] {
        // An elapsed time is an f32 of milliseconds.
        let is_right = read + 4 * summed + unseen >= least && read <= most + 4 * summed;
        run.expect(is_right, &format!("{name}: a {what} of {least} to {most} ns, not {read}"));
    }
}
