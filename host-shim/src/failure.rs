//! The one error type of an attempt, which the guest and the shim share.

use std::error::Error;
use std::fmt::Display;

use crate::platform;
use crate::wit::chat::Notice;
pub use crate::wit::types::{ErrorCode, Failure};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

impl ErrorCode {
    pub fn because(self, message: impl Display) -> Failure {
        Failure { code: self, message: format!("{message:#}"), status: None }
    }

    /// Its name in the protocol.
    pub fn slug(self) -> &'static str {
        match self {
            Self::CopilotSdkMissing => "COPILOT_SDK_MISSING",
            Self::AuthRejected => "AUTH_REJECTED",
            Self::RateLimited => "RATE_LIMITED",
            Self::Billing => "BILLING",
            Self::ContentFiltered => "CONTENT_FILTERED",
            Self::PolicyRefused => "POLICY_REFUSED",
            Self::ContextOverflow => "CONTEXT_OVERFLOW",
            Self::ProviderError => "PROVIDER_ERROR",
            Self::EndpointRefused => "ENDPOINT_REFUSED",
            Self::Stalled => "STALLED",
            Self::RuntimeExited => "RUNTIME_EXITED",
            Self::ComponentFault => "COMPONENT_FAULT",
            Self::InvalidRequest => "INVALID_REQUEST",
            Self::UnsupportedProvider => "UNSUPPORTED_PROVIDER",
            Self::HomeUnusable => "HOME_UNUSABLE",
            Self::RuntimeIncompatible => "RUNTIME_INCOMPATIBLE",
            Self::RuntimeError => "RUNTIME_ERROR",
            Self::LimitExceeded => "LIMIT_EXCEEDED",
            Self::TimedOut => "TIMED_OUT",
            Self::ThreadBusy => "THREAD_BUSY",
            Self::CompactionFailed => "COMPACTION_FAILED",
        }
    }
}

impl Failure {
    /// Gives a failure if the error or one of its causes says that the shim has run out of descriptors or processes.
    pub fn of_exhaustion(error: &(dyn Error + 'static)) -> Option<Self> {
        let mut causes = std::iter::successors(Some(error), |&error| error.source());
        let (error, remedy) = causes.find_map(|cause| Some((cause, platform::remedy_for(cause.downcast_ref()?)?)))?;
        let why = format!("the plugin's process is at a limit of the system: {error}; {remedy}");
        Some(ErrorCode::LimitExceeded.because(why))
    }

    /// Whether GitHub itself said no. A runtime that cannot reach it calls a login unauthenticated too.
    pub fn is_rejection(&self) -> bool {
        self.code == ErrorCode::AuthRejected && ["401", "403"].iter().any(|status| self.message.contains(status))
    }

    /// This failure, unless `cause` shows that a limit of the system is the real one.
    pub fn unless_exhausted(self, cause: &std::io::Error) -> Self {
        Self::of_exhaustion(cause).unwrap_or(self)
    }
}

impl Notice {
    pub fn for_operator(kind: &str, message: impl Display) -> Self {
        Self { kind: kind.to_owned(), message: message.to_string(), for_user: false }
    }
}

/// The failure for a component that asked for something that no component may have.
pub fn violation(what: impl Display) -> Failure {
    ErrorCode::ComponentFault.because(format_args!("the component {what}, which the shim refuses"))
}
