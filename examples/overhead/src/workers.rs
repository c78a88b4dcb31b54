//! Worker processes, which answer each line of JSON with one line of JSON.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Result;
use crate::round::Round;

/// A worker's side: says that it is ready, then runs rounds until its input ends.
///
/// # Errors
///
/// If a round fails or a request does not parse.
pub fn serve<Request: DeserializeOwned>(mut run: impl FnMut(Request) -> Result<Round>) -> Result {
    println!("ready");
    for line in io::stdin().lines() {
        let round = run(serde_json::from_str(&line?)?)?;
        println!("{}", serde_json::to_string(&round)?);
    }
    Ok(())
}

/// This program again, as a quiet worker with gpu-timed's default settings.
///
/// # Errors
///
/// If the program's own path is unknown.
pub fn this_program() -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("--worker");
    Ok(command)
}

/// Turns off the summaries of this program and its workers.
///
/// # Safety
///
/// No other thread may be running.
pub unsafe fn silence_summaries() {
    // SAFETY: the caller vouches that nothing else reads the environment.
    unsafe { std::env::set_var("GPU_TIMED_QUIET", "1") };
}

struct Worker {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Worker {
    fn reply(&mut self) -> Result<String> {
        let mut line = String::new();
        match self.replies.read_line(&mut line)? {
            0 => Err(format!("its process ended ({})", self.child.wait()?).into()),
            _ => Ok(line),
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Waiting closes its input first, which is what ends it.
        let _ = self.child.wait();
    }
}

/// Copies of one worker. Launch cost differs between processes, so rounds go to each in turn.
pub struct Workers(Vec<Worker>);

impl Workers {
    /// Starts them without waiting, so that all workers can get ready at once.
    ///
    /// # Errors
    ///
    /// If the program cannot be started.
    pub fn start(command: &mut Command, copies: usize) -> Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let start = |_| {
            let mut child = command.spawn()?;
            let replies = BufReader::new(child.stdout.take().ok_or("no pipe")?);
            Ok(Worker { child, replies })
        };
        (0..copies).map(start).collect::<Result<_>>().map(Self)
    }

    /// Waits until they are idle.
    ///
    /// # Errors
    ///
    /// If one ends, or says why it cannot run.
    pub fn wait_until_ready(&mut self) -> Result {
        self.0.iter_mut().try_for_each(|worker| match worker.reply()?.trim() {
            "ready" => Ok(()),
            cause => Err(cause.into()),
        })
    }

    /// Runs the round with this number.
    ///
    /// # Errors
    ///
    /// If the worker ends.
    pub fn run(&mut self, round: usize, request: &impl Serialize) -> Result<Round> {
        let copies = self.0.len();
        let worker = &mut self.0[round % copies];
        let line = serde_json::to_string(request)? + "\n";
        let requests = worker.child.stdin.as_mut().ok_or("its process has ended")?;
        requests.write_all(line.as_bytes())?;
        Ok(serde_json::from_str(&worker.reply()?)?)
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        // Lets all copies shut down at once, before each is waited for.
        self.0.iter_mut().for_each(|worker| worker.child.stdin = None);
    }
}

/// Runs `rounds` rounds of each of `ways`, in an order that reverses every round so that drift
/// cancels. A way that fails drops out, and the rest go on.
pub fn alternate<Way: Copy, Outcome>(
    ways: &[Way],
    rounds: usize,
    mut run: impl FnMut(Way, usize) -> Result<Outcome>,
) -> Vec<Result<Vec<Outcome>>> {
    let mut results: Vec<_> = ways.iter().map(|_| Ok(Vec::new())).collect();
    let mut order: Vec<usize> = (0..ways.len()).collect();
    for round in 0..rounds {
        for &index in &order {
            if let Ok(done) = &mut results[index] {
                match run(ways[index], round) {
                    Ok(result) => done.push(result),
                    Err(cause) => results[index] = Err(cause),
                }
            }
        }
        order.reverse();
    }
    results
}
