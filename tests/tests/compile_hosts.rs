//! Builds the code in `ui` as other crates would, with none of the workspace's features or lints.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A crate that depends on gpu-timed.
struct Host(PathBuf);

impl Host {
    fn new(name: &str, source: &str, edition: &str, features: &str) -> Self {
        let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("hosts").join(name);
        let manifest = format!(
            r#"
            workspace = {{}}
            package = {{ name = "{name}", edition = "{edition}" }}
            lib = {{ path = '{tests}/{source}', doctest = false }}
            profile.dev.debug = false

            [dependencies]
            async-trait = "0.1"
            cudarc = {{ version = "0.19", default-features = false }}
            gpu-timed = {{ path = '{tests}/../runtime', features = [{features}] }}
            tracing = "0.1"
            tracing-subscriber = {{ version = "0.3", default-features = false }}
            "#,
            tests = tests.display(),
        );
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("Cargo.toml"), manifest).unwrap();
        fs::copy(tests.join("../Cargo.lock"), folder.join("Cargo.lock")).unwrap();
        Self(folder)
    }

    /// Runs a command that must succeed, and returns what it printed.
    fn cargo(&self, arguments: &str) -> String {
        let output = Command::new(env!("CARGO"))
            .args(arguments.split_whitespace())
            // All hosts share it, so that the dependencies are built once.
            .env("CARGO_TARGET_DIR", self.0.with_file_name("target"))
            .env("CARGO_NET_OFFLINE", "true")
            .current_dir(&self.0)
            .output()
            .unwrap();
        let printed =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success(), "{printed}");
        printed
    }
}

fn run_odd_usage(name: &str, edition: &str, features: &str) {
    let host = Host::new(name, "tests/attribute_usage.rs", edition, features);
    let printed = host.cargo("test --lib");
    assert!(printed.contains("drop_order_is_unchanged ... ok"), "{printed}");
}

#[test]
fn edition_2021() {
    run_odd_usage("edition-2021", "2021", "");
}

#[test]
fn feature_off() {
    run_odd_usage("feature-off", "2024", r#""off""#);
}

#[test]
fn the_layer_obeys_feature_off_and_adds_no_default_features() {
    let host = Host::new("layer-off", "ui/layer_off.rs", "2024", r#""off", "tracing""#);
    let printed = host.cargo("test --lib");
    assert!(printed.contains("spans_stay_disabled ... ok"), "{printed}");
    let features = host.cargo("tree --package tracing-subscriber --depth 0 --format {f}");
    assert_eq!(features.trim(), "alloc,registry,sharded-slab,std,thread_local");
}

#[test]
fn type_inference_is_unchanged() {
    for (name, features) in
        [("inference", ""), ("inference-off", r#""off""#), ("inference-tracing", r#""tracing""#)]
    {
        Host::new(name, "ui/inference.rs", "2024", features).cargo("build");
    }
}

#[test]
fn no_lint_is_new() {
    let help = Command::new("clippy-driver").args(["-W", "help"]).output().unwrap().stdout;
    let help = String::from_utf8(help).unwrap().replace('-', "_");
    let all =
        help.lines().filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [name, "allow" | "warn" | "deny", ..] if name != "warnings" => Some(name),
            _ => None,
        });
    let all: Vec<_> = all.collect();
    assert!(all.contains(&"unreachable_code") && all.contains(&"clippy::ptr_arg"), "{help}");

    for edition in ["2021", "2024"] {
        let host = Host::new(&format!("lints-{edition}"), "ui/lints.rs", edition, "");
        for tool in ["rustc --profile check", "clippy"] {
            let flags = |level, lints: &[&str]| {
                format!("-- --check-cfg cfg(timed) {level} {}", lints.join(&format!(" {level} ")))
            };
            let plain = host.cargo(&format!("{tool} --message-format json {}", flags("-W", &all)));
            let mut passed = all.clone();
            passed.retain(|lint| !plain.contains(&format!(r#""code":"{lint}""#)));
            host.cargo(&format!("{tool} {} --cfg timed", flags("-F", &passed)));
        }
    }
}
