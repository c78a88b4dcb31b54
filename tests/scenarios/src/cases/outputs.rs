//! The summary and the files arrive, whatever the host and its neighbours do with their places.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Command, exit};
use std::time::{Duration, Instant};

use gpu_timed::Report;
use libc::STDERR_FILENO;

use super::exits::{check_work, in_fork, work};
use crate::host::process::keep_doing;
use crate::host::{Gpu, MS, named, soon};
use crate::runner::{Run, Suite};

pub fn add(suite: &mut Suite) {
    let mut add = |name: &str, program: Box<dyn Fn() + Send + Sync>, check: fn(&Run)| {
        suite.add(format!("outputs/{name}"), program, check).simulated().summaries(0);
    };
    for (name, ends) in [("pipe", pipe as fn() -> Ends), ("socket", socket)] {
        add(&format!("full-{name}"), Box::new(move || read_late(ends(), true, || {})), check_work);
        let program = move || read_late(ends(), false, || {});
        add(&format!("full-{name}-nonblocking"), Box::new(program), check_work);
    }
    add("flooded-pipe", Box::new(flooded), check_work);

    add("stderr-reused", Box::new(|| reuse_stderr(libc::O_CLOEXEC)), |run| {
        check_untouched(run);
        run.equal("files", run.files().join(" "), "data report.json".into());
    });
    add("stderr-reused-by-c", Box::new(|| reuse_stderr(0)), check_untouched);
    add("log-appended", Box::new(|| log_to(true, &[2])), |run| check_log(run, "log"));
    add("log-with-stdout", Box::new(|| log_to(false, &[1, 2])), |run| check_log(run, "log"));
    add("log-truncated", Box::new(|| log_to(false, &[2])), |run| {
        check_log(run, "log.gpu-timed.txt");
    });
    // These two fork among threads, which leaves the children without kernel records.
    let scenario = suite.add("outputs/slow-reader", read_slowly, check_work);
    scenario.simulated().summaries(0).env("GPU_TIMED_WATCH", "0");
    let scenario = suite.add("outputs/one-path", ranks, check_ranks);
    scenario.simulated().summaries(RANKS + 1).env("GPU_TIMED_WATCH", "0");
    let program = || read_late(pipe(), true, use_up_descriptors);
    let check = |run: &Run| run.equal("files", run.files().len(), 0);
    suite.add("outputs/no-descriptors", program, check).simulated().summaries(0).without_report();
    suite.add("outputs/stderr-not-inherited", hide_stderr, check_work).simulated();

    let scenario = suite.add("outputs/unread-fifo", unread_fifo, |run| run.says("stopped reading"));
    scenario.simulated().env("GPU_TIMED_OUTPUT", "fifo.json,report.json");

    suite.add("outputs/second-run", rerun, check_rerun).simulated().summaries(2);
    let scenario = suite.add("outputs/one-path-with-interval", interval, check_interval);
    scenario.simulated().summaries(2).env("GPU_TIMED_INTERVAL", "100ms");
}

/// The reading end and the writing end.
type Ends = (File, File);

fn files(reader: impl Into<OwnedFd>, writer: impl Into<OwnedFd>) -> Ends {
    (reader.into().into(), writer.into().into())
}

fn pipe() -> Ends {
    let (reader, writer) = std::io::pipe().unwrap();
    files(reader, writer)
}

fn socket() -> Ends {
    let (reader, writer) = UnixStream::pair().unwrap();
    files(reader, writer)
}

fn set(file: &impl AsRawFd, command: i32, value: i32) {
    // SAFETY: the commands used here take a number.
    assert!(unsafe { libc::fcntl(file.as_raw_fd(), command, value) } >= 0);
}

fn redirect(descriptor: i32, to: &File) {
    // SAFETY: nothing owns the descriptor that is replaced.
    unsafe { libc::dup2(to.as_raw_fd(), descriptor) };
}

fn fill(mut writer: &File, then_blocks: bool) {
    set(writer, libc::F_SETFL, libc::O_NONBLOCK);
    while writer.write(&[b'x'; 4096]).is_ok() {}
    if then_blocks {
        set(writer, libc::F_SETFL, 0);
    }
}

/// Runs a timed program in a child whose output goes to `writer`.
fn run_into(writer: File, last: impl FnOnce()) {
    let status = in_fork(|| {
        redirect(libc::STDOUT_FILENO, &writer);
        redirect(STDERR_FILENO, &writer);
        let _lane = work();
        last();
        exit(0);
    });
    assert_eq!(status, 0, "how the child ended");
    drop(writer);
}

fn is_summary(text: &str) -> bool {
    text.contains("named [work]") && text.ends_with('\n')
}

/// As a pager does, which its user leaves open.
fn read_late((mut reader, writer): Ends, blocks: bool, last: fn()) {
    fill(&writer, blocks);
    run_into(writer, last);
    let mut text = String::new();
    reader.read_to_string(&mut text).unwrap();
    assert!(is_summary(&text), "no summary");
}

fn use_up_descriptors() {
    let limit = libc::rlimit { rlim_cur: 3, rlim_max: 3 };
    // SAFETY: it only changes this process.
    unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &raw const limit) };
}

/// A thread of the host takes any room that appears.
fn flooded() {
    let (_reader, writer) = pipe();
    set(&writer, libc::F_SETPIPE_SZ, 1 << 20);
    fill(&writer, true);
    run_into(writer, || keep_doing(|| drop(std::io::stderr().write(&[b'x'; 4096]))));
}

/// The pipe cannot grow, and its reader comes to it a second after the report was written.
fn read_slowly() {
    let (mut reader, writer) = pipe();
    set(&writer, libc::F_SETPIPE_SZ, 1 << 20);
    fill(&writer, true);
    let reading = std::thread::spawn(move || {
        assert!(soon(10, || fs::exists("report.json").unwrap()), "the report waits for stderr");
        std::thread::sleep(Duration::from_secs(1));
        let mut text = String::new();
        reader.read_to_string(&mut text).unwrap();
        text
    });
    run_into(writer, || {});
    assert!(is_summary(&reading.join().unwrap()), "no summary");
}

fn reuse_stderr(flags: i32) {
    let _lane = work();
    // SAFETY: nothing owns the descriptor, and the name and the text are valid.
    unsafe {
        libc::close(STDERR_FILENO);
        let data = libc::open(c"data".as_ptr(), libc::O_WRONLY | libc::O_CREAT | flags, 0o600);
        assert_eq!(data, STDERR_FILENO);
        libc::write(data, c"DATA".as_ptr().cast(), 4);
    }
}

fn check_untouched(run: &Run) {
    check_work(run);
    run.equal("the host's file", run.file("data").as_str(), "DATA");
}

fn log_to(appends: bool, descriptors: &[i32]) {
    let log = File::options().create(true).write(true).append(appends).open("log").unwrap();
    for &descriptor in descriptors {
        redirect(descriptor, &log);
    }
    work();
}

fn check_log(run: &Run, name: &str) {
    run.expect(is_summary(&run.file(name)), &format!("the summary in {name}"));
}

fn hide_stderr() {
    set(&std::io::stderr(), libc::F_SETFD, libc::FD_CLOEXEC);
    work();
}

fn unread_fifo() {
    assert!(Command::new("mkfifo").arg("fifo.json").status().unwrap().success());
    let fifo = File::options().read(true).write(true).open("fifo.json").unwrap();
    set(&fifo, libc::F_SETPIPE_SZ, 1 << 20);
    fill(&fifo, true);
    let _stays_open = fifo.into_raw_fd();
    work();
}

fn call(label: &str) {
    named(label, &Gpu::open().lane(), MS);
}

/// The label of each report in the folder, sorted. There must be no other file.
fn labels(run: &Run) -> Vec<String> {
    let label = |name: &String| {
        let report: Report = serde_json::from_str(&run.file(name)).ok()?;
        report.functions.first()?.label.clone()
    };
    let mut labels: Vec<_> =
        run.files().iter().map(|name| label(name).unwrap_or(name.clone())).collect();
    labels.sort();
    labels
}

const RANKS: usize = 6;

/// The launcher's first timed call comes after its ranks have ended.
fn ranks() {
    let end = Instant::now() + Duration::from_millis(500);
    std::thread::scope(|scope| {
        for rank in 0..RANKS {
            let play = move || {
                call(&rank.to_string());
                std::thread::sleep(end.saturating_duration_since(Instant::now()));
                exit(0);
            };
            scope.spawn(move || assert_eq!(in_fork(play), 0));
        }
    });
    call("launcher");
}

fn check_ranks(run: &Run) {
    run.equal("reports", labels(run).join(" "), "0 1 2 3 4 5 launcher".into());
    for name in run.files().iter().filter(|&name| name != "report.json") {
        run.says(name);
    }
}

/// Runs this scenario's program again, where it only makes one call.
fn run_again(label: &str) {
    let mut again = Command::new(std::env::current_exe().unwrap());
    assert!(again.args(std::env::args().skip(1)).env("LABEL", label).status().unwrap().success());
}

fn end_if_run_again() {
    if let Ok(label) = std::env::var("LABEL") {
        call(&label);
        exit(0);
    }
}

fn rerun() {
    end_if_run_again();
    run_again("first");
    run_again("second");
}

fn check_rerun(run: &Run) {
    run.equal("reports", labels(run).join(" "), "second".into());
}

/// A short run replaces the file of a long one, which goes on under another name.
fn interval() {
    end_if_run_again();
    call("long");
    assert!(soon(10, || fs::exists("report.json").unwrap()));
    run_again("short");
    std::thread::sleep(Duration::from_millis(500));
}

fn check_interval(run: &Run) {
    run.equal("reports", labels(run).join(" "), "long short".into());
}
