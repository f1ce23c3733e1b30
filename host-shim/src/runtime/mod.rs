//! GitHub's Copilot runtime: finding it, running it, and speaking its JSON-RPC.

mod echoes;
mod events;
mod launch;
mod locate;
mod pool;
mod process;
mod session;
mod threads;

pub use self::echoes::{Echoes, Trace};
pub use self::events::{Listener, Signal};
pub use self::launch::{Credential, Launch};
pub use self::locate::{install_dir, locate, locate_full};
pub use self::pool::{Lease, Pool, Tenant};
pub use self::process::{Runtime, RuntimeError};
pub use self::session::{Provider, Session, tool_output, tool_refusal, user_message};
pub use self::threads::Attachment;
