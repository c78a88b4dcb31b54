//! A worker process: runs each round that it is asked for, on threads that outlive the rounds.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use cudarc::driver::CudaContext;
use gpu_timed_examples::{Spin, open_gpu};
use gpu_timed_overhead::peers::{CapturedPairs, PooledPairs, SyncRecipe, Timer, Untimed};
use gpu_timed_overhead::round::{Readings, Round, complete_report};
use gpu_timed_overhead::{Result, pin, workers};

use crate::cases::{Job, Shape};
use crate::shapes::{self, Graphs, Queue};
use crate::timers;
use crate::ways::Way;

type Gpu = (Arc<CudaContext>, Arc<Spin>);

/// Subscribes to CUPTI and turns nothing on: the least that any watching costs.
pub fn subscribe() -> Result {
    type Subscribe = unsafe extern "C" fn(*mut usize, extern "C" fn(), usize) -> u32;
    extern "C" fn never_called() {}
    // SAFETY: the signature is that of the header, and the library stays loaded.
    let status = unsafe {
        let open = |name| libloading::Library::new(name);
        let cupti =
            Box::leak(Box::new(open("libcupti.so.13").or_else(|_| open("libcupti.so.12"))?));
        cupti.get::<Subscribe>(b"cuptiSubscribe")?(&mut 0, never_called, 0)
    };
    if status == 0 { Ok(()) } else { Err(format!("cuptiSubscribe returned {status}").into()) }
}

pub fn serve(use_gpu: bool) -> Result {
    // The other threads would wait for a panicked one for ever.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::exit(1);
    }));
    let context = use_gpu.then(open_gpu).transpose()?;
    let gpu = match context {
        Some(context) => Some((context.clone(), Arc::new(Spin::load(&context)?))),
        None => None,
    };
    let first = Lane::new(0, gpu.clone())?;
    let mut others = Vec::new();
    workers::serve(|job: Job| {
        let helpers = job.case.threads - 1;
        while others.len() < helpers {
            others.push(LaneThread::start(others.len() + 1, gpu.clone()));
        }
        let together = Arc::new(Barrier::new(job.case.threads));
        for other in &others[..helpers] {
            other.jobs.send((job, together.clone()))?;
        }
        let mut round = first.run(job, &together);
        for other in &others[..helpers] {
            if let (Some(theirs), Some(all)) = (other.rounds.recv()?.readings, &mut round.readings)
            {
                all.merge(theirs);
            }
        }
        Ok(round)
    })
}

struct LaneThread {
    jobs: Sender<(Job, Arc<Barrier>)>,
    rounds: Receiver<Round>,
}

impl LaneThread {
    fn start(number: usize, gpu: Option<Gpu>) -> Self {
        let (jobs, inbox) = channel::<(Job, Arc<Barrier>)>();
        let (outbox, rounds) = channel();
        std::thread::spawn(move || {
            let lane = Lane::new(number, gpu).expect("a stream");
            inbox.iter().try_for_each(|(job, together)| outbox.send(lane.run(job, &together)))
        });
        Self { jobs, rounds }
    }
}

/// One thread's part in the rounds. The first lane's clock covers them all.
struct Lane {
    number: usize,
    queue: Option<Queue>,
}

impl Lane {
    fn new(number: usize, gpu: Option<Gpu>) -> Result<Self> {
        let queue = match gpu {
            Some((context, kernel)) => Some(Queue { stream: context.new_stream()?, kernel }),
            None => None,
        };
        Ok(Self { number, queue })
    }

    fn queue(&self) -> &Queue {
        self.queue.as_ref().expect("a GPU")
    }

    fn run(&self, job: Job, together: &Barrier) -> Round {
        let turn = Turn { lane: self, job, together };
        let stream = || &self.queue().stream;
        match job.way {
            Way::Untimed | Way::Subscribed => turn.time(&Untimed),
            Way::Pair if job.case.shape == Shape::Graph => {
                let pairs = CapturedPairs::new(stream(), Graphs::CALLS);
                let graphs = Graphs::capture(stream(), || turn.steps(1, &pairs));
                turn.measure(&pairs, |steps| {
                    graphs.replay(steps, |calls| pairs.read_replay(calls));
                })
            }
            Way::Pair => turn.time(&PooledPairs::new(stream())),
            Way::Sync => turn.time(&SyncRecipe::new(stream())),
            Way::Bare | Way::Every | Way::Off => turn.time(&timers::Bare::<false>),
            Way::Parameter | Way::Unwatched => turn.time(&timers::Parameter(stream())),
            Way::Named => turn.time(&timers::Named(stream())),
            Way::Declared => {
                let _declared = gpu_timed::use_stream(stream());
                turn.time(&timers::Bare::<true>)
            }
            Way::Async => turn.time(&timers::Async),
            Way::Scope => turn.time(&timers::Scope),
            Way::Label => turn.time(&timers::Label::default()),
            Way::Sampled => turn.time(&timers::Sampled::<64>),
            Way::Skipped => turn.time(&timers::Sampled::<100_000>),
            #[cfg(feature = "hotpath")]
            Way::Hotpath => turn.time(&timers::Hotpath::start()),
            way => unreachable!("{way} runs elsewhere"),
        }
    }
}

/// One lane's part in one round.
struct Turn<'a> {
    lane: &'a Lane,
    job: Job,
    together: &'a Barrier,
}

impl Turn<'_> {
    fn launch(&self) {
        self.lane.queue().launch(Duration::from_micros(self.job.case.kernel_us));
    }

    fn steps(&self, steps: usize, timer: &impl Timer) {
        shapes::run(self.job.case.shape, steps, timer, || self.launch());
    }

    fn time(&self, timer: &impl Timer) -> Round {
        let shape = self.job.case.shape;
        if shape == Shape::Outside {
            // A program's launches come after some timed call.
            shapes::run(Shape::Flat, 1, timer, || self.launch());
        }
        if matches!(shape, Shape::Graph | Shape::SyncedGraph) {
            let stream = &self.lane.queue().stream;
            let graphs = Graphs::capture(stream, || self.steps(1, timer));
            let sync = |_| {
                if shape == Shape::SyncedGraph {
                    stream.synchronize().expect("cuStreamSynchronize");
                }
            };
            return self.measure(timer, |steps| graphs.replay(steps, sync));
        }
        self.measure(timer, |steps| self.steps(steps, timer))
    }

    fn measure(&self, timer: &impl Timer, run_steps: impl Fn(usize)) -> Round {
        let Self { lane, job, together } = self;
        let run_to_end = |steps| {
            run_steps(steps);
            timer.finish();
            if job.case.shape != Shape::Host {
                lane.queue().stream.synchronize().expect("cuStreamSynchronize");
            }
            together.wait();
        };
        let reports = lane.number == 0 && job.way.is_gpu_timed();

        // The GPU and the caches were another process's a moment ago.
        run_to_end(job.steps.div_ceil(8));
        timer.take_readings();
        if reports {
            drop(complete_report());
            gpu_timed::reset();
        }

        let (mut round, report) = pin::on_core(lane.number, || {
            together.wait();
            let start = Instant::now();
            run_to_end(job.steps);
            Round::close(start, || reports.then(complete_report))
        });
        round.readings = match report {
            Some(report) if job.case.shape != Shape::Outside => Some(Readings::from(&report)),
            _ => timer.take_readings(),
        };
        round
    }
}
