//! The messages of the stdio protocol, as `docs/protocol.md` describes them.

mod incoming;
mod model;
mod outgoing;
mod status;

pub use self::incoming::*;
pub use self::model::Model;
pub use self::outgoing::*;
pub use self::status::*;

pub const VERSION: u32 = 1;
