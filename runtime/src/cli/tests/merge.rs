use std::path::PathBuf;

use fastrand::Rng;
use tempfile::TempDir;

use crate::Report;
use crate::cli::merge::merge_files;
use crate::render::{self, Form, headline};
use crate::report::example::{MS, on_gpu, report, single, wide_times};

fn saved(folder: &TempDir, name: &str, report: &Report) -> PathBuf {
    let path = folder.path().join(name);
    render::save(report, Form::Json, &path).unwrap();
    path
}

fn as_ranks(folder: &TempDir, reports: impl IntoIterator<Item = Report>) -> Vec<PathBuf> {
    let save = |(mut report, rank): (Report, u32)| {
        report.processes[0].rank = Some(rank);
        saved(folder, &format!("{rank}.json"), &report)
    };
    reports.into_iter().zip(0..).map(save).collect()
}

#[test]
fn merging_equals_one_process_making_every_call() {
    for seed in 0..10 {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), Rng::with_seed(seed));
        let times: Vec<[Vec<u64>; 3]> =
            (0..5).map(|_| [(); 3].map(|()| wide_times(&mut random, 40))).collect();
        // Each rank reaches the same three places, in either order.
        let ranks = times.iter().map(|[outer, nested, direct]| {
            let (outer, nested, direct) =
                (on_gpu("outer", outer), on_gpu("inner", nested), on_gpu("inner", direct));
            if random.bool() {
                report([(None, outer), (Some(0), nested), (None, direct)])
            } else {
                report([(None, direct), (None, outer), (Some(1), nested)])
            }
        });
        let merged = merge_files(&as_ranks(&folder, ranks), false).unwrap();

        assert_eq!((merged.tree.len(), merged.functions.len(), merged.processes.len()), (3, 2, 5));
        let node = |name, parent: Option<&str>| {
            let caller = |index: usize| merged.tree[index].function.name.as_str();
            let found = merged
                .tree
                .iter()
                .find(|node| node.function.name == name && node.parent.map(caller) == parent);
            &found.unwrap().function
        };
        let inner = merged.functions.iter().find(|function| function.name == "inner").unwrap();
        for (function, places) in [
            (node("outer", None), 0..1),
            (node("inner", Some("outer")), 1..2),
            (node("inner", None), 2..3),
            (inner, 1..3),
        ] {
            let all: Vec<u64> =
                times.iter().flat_map(|rank| rank[places.clone()].concat()).collect();
            let (mut actual, expected) = (function.clone(), on_gpu(&function.name, &all));
            let (stats, exact) =
                (actual.gpu_ns.as_mut().unwrap(), expected.gpu_ns.as_ref().unwrap());
            assert!(
                (stats.mean / exact.mean - 1.0).abs() < 1e-9
                    && (stats.stddev / exact.stddev - 1.0).abs() < 1e-9
            );
            (stats.mean, stats.stddev) = (exact.mean, exact.stddev);
            assert_eq!(actual, expected, "seed {seed}");
        }
    }
}

#[test]
fn the_slowest_rank_is_named_through_merges_of_merges() {
    let folder = tempfile::tempdir().unwrap();
    let ranks = as_ranks(&folder, [10, 11, 30, 12].map(|time| single(&[time * MS; 2])));
    let halves = [("a.json", &ranks[..2]), ("b.json", &ranks[2..])];
    let halves =
        halves.map(|(name, ranks)| saved(&folder, name, &merge_files(ranks, false).unwrap()));
    assert_eq!(
        headline::slowest(&merge_files(&halves, false).unwrap()).unwrap(),
        "slowest: rank 2 (node, pid 100), with 60.0 ms of gpu time in timed functions; the median of the others is 22.0 ms"
    );
}

#[test]
fn never_called_means_by_no_process() {
    let folder = tempfile::tempdir().unwrap();
    let ranks = [["a", "b"], ["b", "c"]]
        .map(|names| Report { never_called: names.map(str::to_owned).into(), ..single(&[MS]) });
    assert_eq!(merge_files(&as_ranks(&folder, ranks), false).unwrap().never_called, ["b"]);
}

#[test]
fn a_run_is_not_counted_twice_unless_asked() {
    let folder = tempfile::tempdir().unwrap();
    let mut paths = as_ranks(&folder, [single(&[MS]), single(&[MS])]);
    paths.push(saved(&folder, "all.json", &merge_files(&paths, false).unwrap()));
    let message = merge_files(&paths, false).unwrap_err().0;
    assert!(
        message.contains("all.json: the run of rank 0 (node, pid 100) is also in"),
        "{message}"
    );
    assert_eq!(merge_files(&paths, true).unwrap().functions[0].calls, 4);
}
