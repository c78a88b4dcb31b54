//! Copies four models from candle-transformers for `decode`, with every `forward` timed.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const SUPPORT: [&str; 2] = ["utils", "quantized_var_builder"];
const MODELS: [&str; 5] = ["qwen3", "mistral", "gemma2", "with_tracing", "llama"];

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=Cargo.toml");
    let (source, out) = (source_folder()?, PathBuf::from(env::var("OUT_DIR")?));
    let mut sites = 0..;
    let mut copy = |folder: &Path, modules: &[&str]| -> Result<String> {
        let mut declarations = String::new();
        for module in modules {
            let file = format!("{module}.rs");
            fs::write(
                out.join(&file),
                annotate(&fs::read_to_string(folder.join(&file))?, &mut sites),
            )?;
            writeln!(declarations, "#[allow(warnings, clippy::pedantic)] pub mod {module};")?;
        }
        Ok(declarations)
    };
    let (support, models) = (copy(&source, &SUPPORT)?, copy(&source.join("models"), &MODELS)?);
    let root = format!("{support}#[path = \".\"] pub mod models {{\n{models}}}\n");
    Ok(fs::write(out.join("transformers.rs"), root)?)
}

fn source_folder() -> Result<PathBuf> {
    let output =
        Command::new(env::var("CARGO")?).args(["metadata", "--format-version=1"]).output()?;
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let package = packages.find(|package| package["name"] == "candle-transformers");
    let manifest = package.and_then(|package| package["manifest_path"].as_str());
    Ok(Path::new(manifest.ok_or("cargo lists no candle-transformers")?).with_file_name("src"))
}

/// Gives each `forward` the attribute, and a place for hand-written events. Relies on rustfmt's layout.
fn annotate(source: &str, sites: &mut impl Iterator<Item = u8>) -> String {
    let (mut lines, mut is_in_signature, mut is_in_body) = (Vec::new(), false, false);
    for line in source.lines() {
        if line.contains(" fn forward(") {
            is_in_signature = true;
            lines.push("#[gpu_timed::gpu_timed]".to_owned());
        }
        if is_in_body && line == "    }" {
            is_in_body = false;
            lines.push("})".to_owned());
        }
        lines.push(line.to_owned());
        if is_in_signature && line.ends_with('{') {
            (is_in_signature, is_in_body) = (false, true);
            lines.extend(
                sites.next().map(|site| format!("crate::by_hand::around::<{site}, Self, _>(|| {{")),
            );
        }
    }
    lines.join("\n")
}
