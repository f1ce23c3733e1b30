//! Downloads the pinned runtime. npm does the fetching, so that the user's registry, proxy and certificates apply.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::environment::Environment;
use crate::platform::{self, ProcessGroup};

/// The digest of each platform's packages. A test keeps them equal to those in `package-lock.json`.
const DIGESTS: &str = include_str!("digests.json");
const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);

/// A family of npm packages, one for each platform, that hold a runtime at the version that the tests run.
#[derive(Clone, Copy)]
pub struct Package {
    family: &'static str,
    version: &'static str,
    /// The version that its runtime reports.
    pub runtime_version: &'static str,
    /// Roughly its size on disk.
    pub megabytes: u64,
}

/// The folder that holds the downloaded packages, as an npm project would.
pub fn install_dir(environment: &Environment) -> PathBuf {
    environment.state_dir().join("npm-runtime/copilot")
}

impl Package {
    pub const BUNDLED: Self =
        Self { family: "@github/copilot-sdk", version: "1.0.15", runtime_version: "1.0.89", megabytes: 130 };
    pub const FULL: Self =
        Self { family: "@github/copilot", version: "1.0.102", runtime_version: "1.0.102", megabytes: 200 };

    /// Does nothing if this version is installed already. `on_progress` is told the megabytes unpacked so far.
    pub async fn install(self, environment: Environment, on_progress: impl FnMut(u64)) -> Result<PathBuf> {
        let folder = install_dir(&environment);
        let _lock = lock(&folder).await.with_context(|| format!("cannot write in {}", folder.display()))?;
        let installed = folder.join(self.relative_path());
        let manifest = fs::read(installed.join("package.json")).unwrap_or_default();
        if serde_json::from_slice(&manifest).is_ok_and(|manifest: Value| manifest["version"] == self.version) {
            return Ok(installed);
        }

        // Its name is fixed, so that what a killed process left is cleared by the next.
        let _ = fs::remove_dir_all(folder.join("staging"));
        let staging = tempfile::Builder::new().prefix("staging").rand_bytes(0).tempdir_in(&folder)?;
        self.write_project(staging.path())?;
        run_npm(staging.path(), &environment, on_progress).await?;

        fs::create_dir_all(folder.join("node_modules/@github"))?;
        if installed.exists() {
            fs::rename(&installed, staging.path().join("replaced"))?;
        }
        fs::rename(staging.path().join(self.relative_path()), &installed)?;
        Ok(installed)
    }

    fn name(self) -> String {
        format!("{}-{}", self.family, platform::npm_platform())
    }

    fn relative_path(self) -> String {
        format!("node_modules/{}", self.name())
    }

    /// A project whose lock file makes npm refuse any bytes but the pinned ones.
    fn write_project(self, folder: &Path) -> Result<()> {
        let digests: Value = serde_json::from_str(DIGESTS)?;
        let digest = digests.get(self.name()).context("GitHub has no build of it for this platform")?;
        let manifest = json!({ "dependencies": { self.name(): self.version } });
        let packages = json!({ "": manifest, self.relative_path(): { "version": self.version, "integrity": digest } });
        fs::write(folder.join("package.json"), manifest.to_string())?;
        fs::write(folder.join("package-lock.json"), json!({ "lockfileVersion": 3, "packages": packages }).to_string())?;
        Ok(())
    }
}

/// Waits for any other download into this folder, by this process or another.
async fn lock(folder: &Path) -> Result<File> {
    platform::create_private_dir(folder)?;
    let file = platform::open_private_file(&folder.join("lock"))?;
    Ok(tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await??)
}

async fn run_npm(project: &Path, environment: &Environment, mut on_progress: impl FnMut(u64)) -> Result<()> {
    let npm =
        which::which_in("npm", environment.get("PATH"), project).map_err(|_| anyhow!("npm is not on PATH; add it"))?;
    let mut command = Command::new(npm);
    command.args(["ci", "--json", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]);
    // By default npm waits more than a minute before it gives up on a network that is down.
    command.args(["--loglevel=error", "--logs-max=0", "--cache=cache", "--fetch-retry-maxtimeout=2000"]);
    command.arg("--fetch-retry-mintimeout=1000").current_dir(project).stdin(Stdio::null()).stdout(Stdio::piped());

    let group = ProcessGroup::new()?;
    let mut finished = std::pin::pin!(group.spawn(&mut command).context("cannot run npm")?.wait_with_output());
    let output = loop {
        match tokio::time::timeout(PROGRESS_INTERVAL, &mut finished).await {
            Ok(output) => break output?,
            Err(_) => on_progress(bytes_in(&project.join("node_modules")) / 1_000_000),
        }
    };
    if output.status.success() {
        return Ok(());
    }
    // Only the code is passed on, because npm's own words may name a private registry, and a group may read ours.
    let report: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    match report["error"]["code"].as_str() {
        Some("EINTEGRITY") => bail!("the download does not have the pinned digest; check npm's registry and proxy"),
        Some("ENOSPC") => bail!("the disk is full; make room"),
        Some(code) => bail!("npm failed with {code}; check the network, and npm's registry and proxy"),
        None => bail!("npm failed ({}); check that it works", output.status),
    }
}

fn bytes_in(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| bytes_in(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |file| file.len()),
    }
}
