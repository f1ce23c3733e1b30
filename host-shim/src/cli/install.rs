//! `install`: fetches the pinned runtime with npm.

use anyhow::{Context, Result};
use clap::Args;
use tokio::process::Command;

use super::{Exit, fail};
use crate::environment::Environment;
use crate::{platform, runtime};

/// An npm package that holds a runtime, at the version that the tests run.
pub struct Package {
    name: &'static str,
    version: &'static str,
    /// The version that its runtime reports.
    pub runtime_version: &'static str,
}

pub const BUNDLED: Package = Package { name: "@github/copilot-sdk", version: "1.0.15", runtime_version: "1.0.89" };
pub const FULL: Package = Package { name: "@github/copilot", version: "1.0.102", runtime_version: "1.0.102" };

#[derive(Args)]
pub struct Install {
    /// Fetch the full `copilot` binary, which `login` needs, instead of the small runtime
    #[arg(long)]
    full: bool,
}

impl Install {
    pub async fn execute(self, environment: &Environment) -> Result<Exit> {
        let folder = runtime::install_dir(environment);
        let Package { name, version, .. } = if self.full { FULL } else { BUNDLED };
        let package = format!("{name}-{}@{version}", platform::npm_platform());
        platform::create_private_dir(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        let Ok(npm) = which::which("npm") else {
            return Ok(fail("npm is not on PATH; install Node.js, which OpenClaw needs too", Exit::Failed));
        };
        eprintln!("Fetching {package} into {}", folder.display());
        let mut command = Command::new(npm);
        command.args(["install", "--save-exact", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel", "http"]);
        command.arg("--prefix").arg(&folder).arg(&package).current_dir(&folder);
        let status = command.status().await.context("cannot run npm")?;
        if !status.success() {
            return Ok(fail(format_args!("npm could not install {package} ({status})"), Exit::Failed));
        }
        eprintln!("Installed {package}.");
        Ok(Exit::Success)
    }
}
