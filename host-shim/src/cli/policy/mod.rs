//! `policy`: starts a policy's project, tests a policy, and reads the audit. None of these needs a gateway.

mod log;
mod new;
mod test;

use anyhow::Result;
use clap::Subcommand;

use super::output::Exit;
use crate::environment::Environment;

#[derive(Subcommand)]
pub enum Policy {
    /// Write a project that builds a policy
    New(new::New),
    /// Run cases against a policy, and show where it decides otherwise
    Test(test::Test),
    /// Show the decisions that policies have recorded
    Log(log::Log),
}

impl Policy {
    pub fn execute(self, environment: &Environment) -> Result<Exit> {
        tokio::task::block_in_place(|| match self {
            Self::New(new) => new.execute(),
            Self::Test(test) => test.execute(),
            Self::Log(log) => log.execute(environment),
        })
    }
}
