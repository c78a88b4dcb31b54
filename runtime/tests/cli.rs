//! The `gpu-timed` command as users run it.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

/// A run on the simulated driver. Every later release must open this file as it is.
const FORMAT_1: &str = include_str!("fixtures/format-1.json");

/// A folder that holds the fixture as `report.json`.
struct Folder(TempDir);

struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("report.json", FORMAT_1);
        folder
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn run(&self, arguments: &str) -> Outcome {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gpu-timed"));
        let output = command.args(arguments.split(' ')).current_dir(&self.0).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Outcome { status: output.status.code(), stdout, stderr }
    }

    fn succeed(&self, arguments: &str) -> String {
        let outcome = self.run(arguments);
        assert_eq!((outcome.status, &*outcome.stderr), (Some(0), ""), "{arguments}");
        outcome.stdout
    }

    fn refuse(&self, arguments: &str, file: &str, cause: &str) {
        let Outcome { status, stderr, .. } = self.run(arguments);
        assert_eq!(status, Some(2), "{arguments}: {stderr}");
        assert!(stderr.contains(file) && stderr.contains(cause), "expected {cause:?}: {stderr}");
    }
}

fn fixture() -> Value {
    serde_json::from_str(FORMAT_1).unwrap()
}

#[test]
fn format_1_opens() {
    insta::assert_snapshot!(Folder::new().succeed("show report.json"));
}

#[test]
fn show_converts_to_every_form() {
    let folder = Folder::new();
    let files = ["a.json", "a.csv", "a.md", "a.TXT", "a.html", "a.folded", "a.trace.json"];
    assert_eq!(folder.succeed(&format!("show report.json -o {}", files.join(" -o "))), "");
    for file in files {
        assert!(folder.read(file).contains("forward"), "{file}");
    }
    assert_eq!(folder.read("a.TXT"), folder.succeed("show a.json"));
}

#[test]
fn a_report_that_an_editor_saved_again_reads_the_same() {
    let folder = Folder::new();
    // A `Value` sorts its keys.
    let text = format!("\u{feff}{:#}\n", fixture()).replace('\n', "\r\n");
    folder.write("utf-8.json", &text);
    folder.write("utf-16.json", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let expected = folder.succeed("show report.json");
    assert_eq!(folder.succeed("show utf-8.json"), expected);
    assert_eq!(folder.succeed("show utf-16.json"), expected);
}

#[test]
fn a_file_that_is_no_report_is_named_with_the_cause() {
    let folder = Folder::new();
    for (contents, cause) in [
        ("", "is empty"),
        (&FORMAT_1[..FORMAT_1.len() / 2], "cut short"),
        ("name,calls\n", "not valid JSON"),
        (r#"{"name": "app"}"#, "not a gpu-timed report"),
        ("[1, 2]", "not a gpu-timed report"),
        (r#"{"traceEvents": []}"#, "a trace for Perfetto"),
        (r#"{"format": 2, "rows": 5}"#, "format 2, which is newer"),
    ] {
        folder.write("bad.json", contents);
        folder.refuse("show bad.json", "bad.json", cause);
    }
    folder.refuse("merge report.json bad.json -o all.json", "bad.json", "newer");
    folder.refuse("diff report.json missing.json", "missing.json", "cannot read");
    let huge = fs::File::create(folder.0.path().join("huge.json")).unwrap();
    huge.set_len(256_000_001).unwrap();
    folder.refuse("show huge.json", "huge.json", "the limit is 256 MB");
    assert!(!folder.0.path().join("all.json").exists());
}

#[test]
fn an_output_that_cannot_be_made_is_named_with_the_cause() {
    let folder = Folder::new();
    folder.refuse("show report.json -o a.xml", "a.xml", ".folded or .trace.json");
    folder.refuse("show report.json -o missing/a.csv", "missing/a.csv", "cannot write");
    folder.refuse("merge report.json -o a.trace.json", "a.trace.json", "no timeline");
}

#[test]
fn damage_is_named() {
    let folder = Folder::new();
    for (pointer, value, cause) in [
        ("/format", json!(2), "newer"),
        ("/format", json!("1"), "invalid type"),
        ("/tree/0/parent", json!(0), "its parent does not come before it"),
        ("/tree/1/parent", json!(999), "its parent does not come before it"),
        ("/tree/0/name", json!("gone"), "the tree has gone"),
        ("/functions/0/calls", json!(u64::MAX), "out of range"),
        ("/functions/0/calls", json!(1_000_000), "add up to"),
        ("/functions/0/calls", json!(-1), "invalid value"),
        ("/functions/0/gpu_ns/mean", json!(1e300), "mean or stddev"),
        ("/functions/0/gpu_ns/total", json!(u64::MAX), "total that is out of range"),
        ("/functions/0/gpu_ns/p50", json!(0), "out of order"),
        ("/functions/0/gpu_ns/sketch", json!(""), "does not match its sketch"),
        ("/timeline/calls/0/node", json!(999), "timeline.calls[0]"),
        ("/timeline/kernels/0/span/stream", json!(999), "timeline.kernels[0]"),
    ] {
        let mut report = fixture();
        *report.pointer_mut(pointer).unwrap() = value;
        folder.write("bad.json", report.to_string());
        folder.refuse("show bad.json", "bad.json", cause);
    }
}

fn pointers(value: &Value, at: &str, found: &mut Vec<String>) {
    found.push(at.to_owned());
    for (key, inner) in value.as_object().into_iter().flatten() {
        pointers(inner, &format!("{at}/{key}"), found);
    }
    for (index, inner) in value.as_array().into_iter().flatten().enumerate().take(2) {
        pointers(inner, &format!("{at}/{index}"), found);
    }
}

#[test]
fn no_edit_causes_a_panic() {
    let (folder, mut random, mut places) = (Folder::new(), fastrand::Rng::with_seed(1), Vec::new());
    pointers(&fixture(), "", &mut places);
    let values = [
        json!(0),
        json!(1),
        json!(u64::MAX),
        json!(u64::MAX),
        json!(1e308),
        json!(null),
        json!(""),
        json!([]),
    ];
    for _ in 0..100 {
        let (place, value) = (random.choice(&places).unwrap(), random.choice(&values).unwrap());
        let mut report = fixture();
        *report.pointer_mut(place).unwrap() = value.clone();
        folder.write("odd.json", report.to_string());
        for arguments in [
            "show odd.json -o a.txt -o a.csv -o a.folded -o a.html -o a.trace.json",
            "merge --allow-repeats odd.json odd.json",
            "diff odd.json report.json",
        ] {
            let Outcome { status, stderr, .. } = folder.run(arguments);
            assert!(matches!(status, Some(0 | 2)), "{place} = {value}, {arguments}: {stderr}");
        }
    }
}

#[test]
fn merge_adds_up_ranks() {
    let (folder, mut report) = (Folder::new(), fixture());
    for rank in 0..3 {
        report["processes"][0]["rank"] = json!(rank);
        folder.write(&format!("{rank}.json"), report.to_string());
    }
    let printed = folder.succeed("merge 0.json 1.json 2.json -o all.json");
    assert!(printed.starts_with("merged 3 reports\nslowest: rank "), "{printed}");
    let merged: Value = serde_json::from_str(&folder.read("all.json")).unwrap();
    for pointer in ["/functions/0/calls", "/functions/0/gpu_ns/total"] {
        let number = |report: &Value| report.pointer(pointer).unwrap().as_u64().unwrap();
        assert_eq!(number(&merged), 3 * number(&report));
    }
}

#[test]
fn diff_fails_on_a_regression_only_when_asked() {
    let (folder, mut slower) = (Folder::new(), fixture());
    let stats = &mut slower["functions"][0]["gpu_ns"];
    for key in ["total", "mean", "min", "p50", "p95", "p99", "max"] {
        stats[key] = json!((stats[key].as_f64().unwrap() * 2.0) as u64);
    }
    // Twice the time is 256 buckets further on.
    let (first, rest) = stats["sketch"].as_str().unwrap().split_once(' ').unwrap();
    stats["sketch"] = json!(format!("{} {rest}", first.parse::<u64>().unwrap() + 256));
    folder.write("slower.json", slower.to_string());

    assert_eq!(folder.run("diff report.json slower.json --fail-above 5%").status, Some(1));
    assert!(
        folder
            .succeed("diff report.json slower.json --markdown")
            .contains("| +100.0% | **slower** |")
    );
    folder.succeed("diff report.json slower.json --fail-above 150%");
    folder.succeed("diff slower.json report.json --fail-above 5%");
    folder.succeed("diff report.json report.json --fail-above 0%");
}

#[cfg(target_os = "linux")]
#[test]
fn a_small_file_that_stands_for_a_huge_value_is_refused() {
    let folder = Folder::new();
    // Each item takes 2 or 3 bytes here, and 24 or more in memory.
    for (field, item, cause) in
        [("format", "0,", "not a gpu-timed report"), ("never_called", r#""","#, "more memory")]
    {
        folder.write("huge.json", format!(r#"{{"{field}":[{}0]}}"#, item.repeat(6_000_000)));
        let output = Command::new("sh")
            .args(["-c", r#"ulimit -v 120000; exec "$0" show huge.json"#])
            .arg(env!("CARGO_BIN_EXE_gpu-timed"))
            .current_dir(&folder.0)
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{field}: {stderr}");
        assert!(stderr.contains(cause), "{field}: {stderr}");
    }
}
