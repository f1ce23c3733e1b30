//! GitHub's Copilot runtime: finding it, running it, and speaking its JSON-RPC.

mod attached;
mod catalog;
mod download;
mod error;
mod events;
mod launch;
mod locate;
mod pool;
mod process;
mod quota;
mod router;
mod seen;
mod session;
mod spending;
mod threads;
mod turn_events;

pub use self::catalog::Catalog;
pub use self::download::Package;
pub use self::error::RuntimeError;
pub use self::events::Hook;
pub use self::launch::{Credential, Launch};
pub use self::locate::{locate, locate_full};
pub use self::pool::{Lease, Pool, Purpose, Tenant};
pub use self::process::{Process, Runtime};
pub use self::session::{Provider, Session, user_message};
pub use self::spending::{Billing, ModelCall, is_compaction};
pub use self::threads::Attachment;
pub use self::turn_events::{STOPPING_POINTS, TurnEvents, kind_of};
