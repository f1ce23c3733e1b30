//! What the shim keeps under `copilotHome`.

mod binding;
mod chat_dir;
mod files;
mod home;
mod last_call;
mod lock;
mod logs;
mod open_calls;
mod outbox;
#[cfg(test)]
mod tests;
mod usage;
mod usage_file;

pub use self::binding::Binding;
pub use self::chat_dir::ChatDir;
pub use self::files::{Contents, PendingWrites};
pub use self::home::{Home, ScratchThread};
pub use self::last_call::LastCall;
pub use self::lock::ChatLock;
pub use self::logs::trim_logs;
pub use self::open_calls::{OpenCall, OpenCallFile};
pub use self::outbox::Outbox;
pub use self::usage::UsageLog;
