//! Looks for `@openclaw/copilot` on disk, since it may be the reason why OpenClaw does not load this plugin.

use std::path::PathBuf;

use crate::cli::openclaw::Settings;
use crate::environment::absolute;
use crate::json::read_or_null;

/// Searches the installed plugins, those that come with OpenClaw, and `plugins.load.paths`.
pub fn folders(settings: &Settings, load_paths: &[String]) -> Vec<PathBuf> {
    let within = |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let state = settings.environment.state_dir();
    let npm_roots =
        within(state.join("npm/projects")).chain([state.join("npm")]).map(|root| root.join("node_modules/@openclaw"));
    let on_path =
        which::which("openclaw").ok().and_then(|program| Some(program.canonicalize().ok()?.parent()?.to_owned()));
    let linked = settings.plugin_root.iter().map(|root| root.join("node_modules/openclaw"));
    let bundled = linked.chain(on_path).map(|openclaw| openclaw.join("dist/extensions"));
    let installed = npm_roots.chain(bundled).chain([state.join("extensions")]).flat_map(within);
    let plugins = installed.chain(load_paths.iter().map(|path| absolute(path)));
    plugins.filter(|folder| read_or_null(&folder.join("package.json"))["name"] == "@openclaw/copilot").collect()
}
