//! `GPU_TIMED_OUTPUT`: a file to write.

use std::path::{self, PathBuf};

use crate::os::host_name;
use crate::render::Form;

pub(crate) struct Output {
    /// Absolute, since the program may change its folder before it exits.
    pub(crate) path: PathBuf,
    pub(crate) form: Form,
}

impl Output {
    pub(super) fn new(pattern: &str) -> Result<Self, String> {
        let mut expanded = String::new();
        let mut rest = pattern;
        while let Some((before, after)) = rest.split_once('%') {
            let (value, skipped) = match after.chars().next() {
                Some('p') => (std::process::id().to_string(), 1),
                Some('h') => (host_name(), 1),
                Some('r') => (rank().unwrap_or(0).to_string(), 1),
                next => ("%".to_owned(), usize::from(next == Some('%'))),
            };
            expanded.extend([before, &value]);
            rest = &after[skipped..];
        }
        expanded.push_str(rest);
        // A shell leaves `~` alone inside quotes and after a comma.
        let path = match (expanded.strip_prefix("~/"), std::env::home_dir()) {
            (Some(inside), Some(home)) => home.join(inside),
            _ => PathBuf::from(expanded),
        };
        let form = Form::of(&path).map_err(|unknown| unknown.to_string())?;
        Ok(Self { path: path::absolute(&path).unwrap_or(path), form })
    }
}

/// This process's rank. torchrun and MPI come first, because they often run inside one Slurm task.
pub(crate) fn rank() -> Option<u32> {
    ["RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK", "SLURM_PROCID"]
        .into_iter()
        .find_map(|name| super::text(name)?.parse().ok())
}
