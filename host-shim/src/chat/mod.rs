//! Chats: their bindings, their transcript writes, the memory of incognito ones, and erasing them.

mod binding;
mod erase;
mod id;
mod incognito;
mod mirror;
mod open;
mod sender;
mod shared;

pub use self::id::ChatId;
pub use self::open::{Chat, Past};
pub use self::sender::for_guest;
pub use self::shared::Chats;
