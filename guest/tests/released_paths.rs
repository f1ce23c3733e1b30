//! The guest's public paths at commit 3d124ef. This file compiles as long as they all still exist.

#![expect(unused_imports, reason = "naming a path is the test")]

use copilot_guest::auth::{Account, Agent, Request, SignIn, home, resolve};
use copilot_guest::byok::{Dialect, KeyHeader, OutputLimit, Route, locate};
use copilot_guest::doctor::{Finding, HomeProbe, Observation, RouteProbe, RuntimeProbe, judge};
use copilot_guest::errors::{Complaint, blames_thread, classify};
use copilot_guest::permissions::{Rule, allows};
use copilot_guest::providers::{Lane, claim};
use copilot_guest::questions::{Answer, Question, interpret};
use copilot_guest::recap::write;
use copilot_guest::threads::{
    Binding, Chat, Mark, Memory, Plan, Settings, Stored, Wishes, choose, configure, key, needs_history,
};
use copilot_guest::tools::{Declaration, Handle, Offer, Tool, declare};
use copilot_guest::transcript::{Entry, identity};
use copilot_guest::turn::{
    Action, Call, CallUsage, Checkpoint, Compaction, Delta, Ending, Event, Happening, Interruption, Mirror, Outcome,
    Reply, Setup, Tokens, ToolRequest, ToolResult, Turn,
};
use copilot_guest::types::{ErrorCode, Failure, Notice};
use copilot_guest::{Policy, Stock, bindings, credentials, export, log};

#[test]
fn the_released_methods_exist() {
    _ = (Stock::account, Stock::route, Stock::offer, Stock::review);
    _ = (Turn::new, Turn::model, Turn::step);
    let notices = [Notice::for_operator("kind", "message"), Notice::for_user("kind", "message")];
    assert_eq!(notices.map(|notice| notice.for_user), [false, true]);
    assert_eq!(Failure::new(ErrorCode::TimedOut, "message").status, None);
}
