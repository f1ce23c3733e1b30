//! Decides whether an attempt is accepted, on which account and endpoint, and what its failure means for the host.

mod auth;
pub(crate) mod byok;
pub(crate) mod claims;
mod failover;
mod headers;

use self::claims::Lane;
use crate::bindings::Stock;
pub use crate::bindings::wit::admission::*;
use crate::{credentials, errors, log, window};

impl Guest for Stock {
    fn select_headers(configured: Vec<Header>) -> HeaderSelection {
        headers::select(&configured)
    }

    fn admit(request: Request) -> Result<Admitted, Failure> {
        let lane = claims::claim(&request.model)?;
        let account = auth::resolve(&request, lane, credentials::fingerprint)?;
        log::write(log::Level::Debug, &format!("using {}", account.label));
        let route = (lane == Lane::Byok).then(|| byok::locate(&request.model)).transpose()?;
        // On a subscription the runtime knows which models take images, and a host that lists no kinds is trusted to.
        let accepts_images =
            route.is_none() || request.input_kinds.is_none_or(|kinds| kinds.iter().any(|kind| kind == "image"));
        Ok(Admitted { account, route, accepts_images })
    }

    fn home(agent: Agent) -> Result<String, Failure> {
        auth::home(&agent)
    }

    fn prompt_limit(model: Model) -> Option<u32> {
        window::prompt_limit(&model, None)
    }

    fn classify(error: RawError, credential: String) -> Failure {
        errors::classify(&error, &credential)
    }

    fn advise_failover(code: ErrorCode) -> Failover {
        failover::advise(code)
    }
}
