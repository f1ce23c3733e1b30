//! The command line.

mod client;
mod doctor;
mod install;
mod logging;
mod login;
mod models;
mod openclaw;
mod output;
mod policy;
mod run;
mod value;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};

use self::openclaw::OpenClaw;
use self::output::{Exit, fail};
use crate::config::Config;
use crate::environment::Environment;
use crate::{component, platform, protocol, server};

const EXIT_CODES: &str = "Exit codes: 0 success, 1 a turn or check failed, 2 bad usage or config, 130 interrupted.";

/// Runs OpenClaw's agent turns through GitHub's Copilot runtime.
#[derive(Parser)]
#[command(name = "copilot-harness", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(flatten)]
    openclaw: OpenClaw,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Speak the stdio protocol to a host
    Serve {
        /// Also take calls on the socket at this inherited descriptor
        #[arg(long, value_name = "FD", value_parser = clap::value_parser!(i32).range(3..))]
        side_socket: Option<i32>,
    },
    /// Run one turn from OpenClaw's config, without a gateway or tools
    Run(run::Run),
    /// Check the runtime, homes, credentials and config. Only --live calls a model
    Doctor(doctor::Doctor),
    /// Download the pinned Copilot runtime now, rather than in the first turn
    Install(install::Install),
    /// Sign in to GitHub under an agent's copilotHome
    Login(login::Login),
    /// List the models that the Copilot account may use
    Models(models::Models),
    /// Start or test a policy, or read the audit
    #[command(subcommand)]
    Policy(policy::Policy),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the JSON Schema of the plugin's config
    Schema {
        /// Print that of the stdio protocol instead
        #[arg(long)]
        protocol: bool,
    },
    /// Write the embedded WebAssembly component to stdout
    Component,
}

pub fn main() -> ExitCode {
    platform::tune_allocator();
    let cli = Cli::parse();
    let environment = Environment::of_process();
    logging::start(&environment, matches!(cli.command, Command::Serve { .. }));
    let exit = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let exit = runtime.block_on(cli.execute(environment));
        // A read of stdin cannot be cancelled, so it is not waited for.
        runtime.shutdown_background();
        exit
    });
    let exit = exit.unwrap_or_else(|error| match error.downcast_ref::<io::Error>() {
        // A reader such as `head` closed the pipe early, which is not a failure.
        Some(error) if error.kind() == io::ErrorKind::BrokenPipe => Exit::Success,
        _ => fail(format_args!("{error:#}"), Exit::Misused),
    });
    ExitCode::from(exit as u8)
}

impl Cli {
    async fn execute(self, environment: Environment) -> Result<Exit> {
        let output = match self.command {
            Command::Run(run) => return run.execute(&self.openclaw).await,
            Command::Doctor(doctor) => return doctor.execute(&self.openclaw, environment).await,
            Command::Install(install) => return install.execute(&environment).await,
            Command::Login(login) => return login.execute(&self.openclaw).await,
            Command::Models(models) => return models.execute(&self.openclaw).await,
            Command::Policy(policy) => return policy.execute(&environment),
            Command::Serve { side_socket } => {
                let side = side_socket.map(platform::inherited_socket).transpose().context("--side-socket")?;
                let ((input, output), stop) = (platform::stdio()?, platform::stop_signal()?);
                tokio::spawn(server::serve(input, output, side, environment, stop)).await?;
                return Ok(Exit::Success);
            }
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "copilot-harness", &mut script);
                // For bash, clap_complete spells a hyphenated name in two ways, and then finds no subcommand's options.
                String::from_utf8(script)?.replace("copilot__subcmd__harness", "copilot__harness").into_bytes()
            }
            Command::Schema { protocol: true } => format!("{:#}\n", protocol::schema()).into_bytes(),
            Command::Schema { protocol: false } => format!("{:#}\n", Config::schema().as_value()).into_bytes(),
            Command::Component => component::EMBEDDED.to_vec(),
        };
        io::stdout().write_all(&output)?;
        io::stdout().flush()?;
        Ok(Exit::Success)
    }
}
