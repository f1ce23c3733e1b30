//! The plugins that are on disk, whether or not OpenClaw has loaded them.

use std::path::{Path, PathBuf};

use crate::cli::openclaw::read_or_null;
use crate::cli::value::strings;
use crate::environment::{Environment, absolute};

/// The folders of installed plugins, of those that come with OpenClaw, and of `plugins.load.paths`.
pub fn folders(environment: &Environment, plugin_root: Option<&Path>, load_paths: &[String]) -> Vec<PathBuf> {
    let within = |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let state = environment.state_dir();
    let npm_roots =
        within(state.join("npm/projects")).chain([state.join("npm")]).map(|root| root.join("node_modules/@openclaw"));
    let on_path =
        which::which("openclaw").ok().and_then(|program| Some(program.canonicalize().ok()?.parent()?.to_owned()));
    let linked = plugin_root.map(|root| root.join("node_modules/openclaw"));
    let bundled = linked.into_iter().chain(on_path).map(|openclaw| openclaw.join("dist/extensions"));
    let loaded = load_paths.iter().map(|path| absolute(path));
    npm_roots.chain(bundled).chain([state.join("extensions")]).flat_map(within).chain(loaded).collect()
}

pub fn is_official(folder: &Path) -> bool {
    read_or_null(&folder.join("package.json"))["name"] == "@openclaw/copilot"
}

/// The provider ids that the plugin's manifest claims.
pub fn providers(folder: &Path) -> Vec<String> {
    strings(&read_or_null(&folder.join("openclaw.plugin.json"))["providers"]).map(str::to_owned).collect()
}
