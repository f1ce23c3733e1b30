//! The decisions that a variant can override.

use crate::auth::{self, Account, Request};
use crate::byok::{self, Route};
use crate::credentials;
use crate::tools::{self, Offer, Tool};
use crate::turn::Action;
use crate::types::{Failure, Model};

/// The decisions that a variant is likely to change. Each defaults to the stock one.
pub trait Policy: 'static {
    /// Chooses the credential and the home of a turn. An error refuses the turn.
    fn account(request: Request) -> Result<Account, Failure> {
        auth::resolve(&request, credentials::fingerprint)
    }

    /// Chooses the URL, dialect and limits of a BYOK model's calls.
    fn route(model: Model) -> Result<Route, Failure> {
        byok::locate(&model)
    }

    /// Chooses the tools that the model is offered.
    fn offer(_model: Model, tools: Vec<Tool>, can_ask: bool) -> Offer {
        tools::declare(tools, can_ask)
    }

    /// Edits the actions of each step of a turn before the shim gets them. A tool call that this removes is refused.
    fn review(_model: &Model, actions: Vec<Action>) -> Vec<Action> {
        actions
    }
}
