//! A chat's thread: what is stored of it, which one a turn uses, and how it is loaded.

mod attach;
mod binding;
mod history;
mod keys;
mod plan;
mod position;
pub mod refusals;
mod settings;
pub mod withheld;

pub use self::attach::{Reconciled, Thread, blames_thread};
pub use self::binding::{Binding, Memory, Refusals, Rollback};
pub use self::history::History;
pub use self::plan::{Plan, Unbound};
pub use self::position::Position;
