//! `install`: downloads the pinned runtime, and shows how far it is.

use anyhow::Result;
use clap::Args;

use super::output::{Exit, fail};
use crate::environment::Environment;
use crate::platform;
use crate::runtime::Package;

/// Progress is a line for each such step, which reads as well in a log as on a terminal.
const STEP_MEGABYTES: u64 = 20;

#[derive(Args)]
pub struct Install {
    /// Fetch the full `copilot` binary, which `login` needs, instead of the small runtime
    #[arg(long)]
    full: bool,
}

impl Install {
    pub async fn execute(self, environment: &Environment) -> Result<Exit> {
        let package = if self.full { Package::FULL } else { Package::BUNDLED };
        let (name, total) = (format!("Copilot runtime {}", package.runtime_version), package.megabytes);
        let mut next = 0;
        let show = |done| {
            if done >= next {
                eprintln!("Downloading {name}: {done} of about {total} MB");
                next = done + STEP_MEGABYTES;
            }
        };
        let installed = tokio::select! {
            installed = package.install(environment.clone(), show) => installed,
            () = platform::stop_signal()? => return Ok(Exit::Interrupted),
        };
        Ok(match installed {
            Ok(folder) => {
                eprintln!("{name} is installed in {}", folder.display());
                Exit::Success
            }
            Err(why) => fail(format_args!("{name} was not installed: {why:#}; then try again"), Exit::Failed),
        })
    }
}
