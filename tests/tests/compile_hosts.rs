//! Builds and runs the odd usage in `ui/pass` as other crates would: in edition 2021, and with
//! feature `off`.

use std::fs;
use std::path::Path;
use std::process::Command;

/// Both tests share one target folder, so that the dependencies are built once.
fn test_host(name: &str, edition: &str, features: &str) {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    let hosts = Path::new(env!("CARGO_TARGET_TMPDIR")).join("hosts");
    let host = hosts.join(name);
    let manifest = format!(
        r#"
        workspace = {{}}
        package = {{ name = "{name}", edition = "{edition}" }}
        lib = {{ path = '{tests}/tests/attribute_usage.rs', doctest = false }}
        profile.dev.debug = false

        [dependencies]
        async-trait = "0.1"
        cudarc = {{ version = "0.19", default-features = false }}
        gpu-timed = {{ path = '{tests}/../runtime', features = [{features}] }}
        tracing = "0.1"
        "#,
        tests = tests.display(),
    );
    fs::create_dir_all(&host).unwrap();
    fs::write(host.join("Cargo.toml"), manifest).unwrap();
    fs::copy(tests.join("../Cargo.lock"), host.join("Cargo.lock")).unwrap();

    let output = Command::new(env!("CARGO"))
        .args(["test", "--lib", "--offline"])
        .env("CARGO_TARGET_DIR", hosts.join("target"))
        .current_dir(host)
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{printed}");
    assert!(printed.contains("drop_order_is_unchanged ... ok"), "{printed}");
}

#[test]
fn edition_2021() {
    test_host("edition-2021", "2021", "");
}

#[test]
fn feature_off() {
    test_host("feature-off", "2024", r#""off""#);
}
