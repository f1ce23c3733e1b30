//! How a call to the runtime fails.

use std::fmt;
use std::path::PathBuf;
use std::process::ExitStatus;

use crate::failure::{ErrorCode, Failure};
use crate::rpc::RpcError;

pub const PROTOCOL_VERSION: u32 = 3;

#[derive(Clone, Debug)]
pub struct Exit {
    pub status: Option<ExitStatus>,
    pub(super) stderr: Vec<String>,
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Some(status) => write!(f, "the Copilot runtime exited ({status})")?,
            None => write!(f, "the Copilot runtime stopped talking and was killed")?,
        }
        if self.stderr.is_empty() { Ok(()) } else { write!(f, "; its last stderr lines:\n{}", self.stderr.join("\n")) }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum RuntimeError {
    #[error("{0}")]
    Exited(Exit),
    #[error("the Copilot runtime did not answer {0} in time")]
    TimedOut(&'static str),
    #[error("{0}")]
    Refused(RpcError),
    #[error("the Copilot runtime's answer to {0} has the wrong shape: {1}")]
    Malformed(&'static str, String),
    #[error(
        "the Copilot runtime at {path} speaks protocol version {theirs}, and this plugin speaks {PROTOCOL_VERSION}; \
         run `openclaw copilot install` for the version that fits"
    )]
    Incompatible { path: PathBuf, theirs: String },
}

impl From<RuntimeError> for Failure {
    fn from(error: RuntimeError) -> Self {
        let code = match error {
            RuntimeError::Exited(_) => ErrorCode::RuntimeExited,
            RuntimeError::TimedOut(_) => ErrorCode::Stalled,
            RuntimeError::Refused(_) | RuntimeError::Malformed(..) => ErrorCode::RuntimeError,
            RuntimeError::Incompatible { .. } => ErrorCode::RuntimeIncompatible,
        };
        code.because(error)
    }
}
