//! The messages of the stdio protocol, as `docs/protocol.md` describes them.

mod incoming;
mod model;
mod outgoing;

pub use self::incoming::*;
pub use self::model::Model;
pub use self::outgoing::*;

pub const VERSION: u32 = 1;
