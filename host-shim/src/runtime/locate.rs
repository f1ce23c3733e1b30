//! Finds the runtime's executable.

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};

use super::download::install_dir;
use crate::environment::Environment;
use crate::failure::{ErrorCode, Result};
use crate::platform;

const REMEDY: &str = "run `openclaw copilot install` (or `copilot-harness install`)";

pub fn locate(configured: Option<PathBuf>, plugin_root: Option<&Path>, environment: &Environment) -> Result<PathBuf> {
    let platform = platform::npm_platform();
    let bundled = format!("copilot-sdk-{platform}/prebuilds/{platform}/copilot-runtime{EXE_SUFFIX}");
    let missing = |why| Err(ErrorCode::CopilotSdkMissing.because(why));
    match configured {
        Some(path) if path.is_file() => Ok(path),
        Some(path) => missing(format!(
            "runtime.path names {}, which is not a file; correct it, or remove it and {REMEDY}",
            path.display()
        )),
        None => match search(&[bundled, full_binary()], plugin_root, environment) {
            Some(path) => Ok(path),
            None => missing(format!("the Copilot runtime is not installed; {REMEDY}")),
        },
    }
}

/// Finds the full `copilot` binary. Unlike the bundled runtime, it has a command line.
pub fn locate_full(plugin_root: Option<&Path>, environment: &Environment) -> Option<PathBuf> {
    search(&[full_binary()], plugin_root, environment)
}

fn full_binary() -> String {
    format!("copilot-{}/copilot{EXE_SUFFIX}", platform::npm_platform())
}

fn search(files: &[String], plugin_root: Option<&Path>, environment: &Environment) -> Option<PathBuf> {
    let installed = install_dir(environment);
    let folders = plugin_root.into_iter().flat_map(Path::ancestors).chain([installed.as_path()]);
    let mut candidates =
        folders.flat_map(|folder| files.iter().map(move |file| folder.join("node_modules/@github").join(file)));
    candidates
        .find(|path| path.is_file())
        .or_else(|| which::which_in_global("copilot", environment.get("PATH")).ok()?.next())
}
