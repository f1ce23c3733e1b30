//! OpenAI's chat completions, which every provider implements a little differently.

mod reply;
mod request;
mod tool_calls;

pub use self::reply::Reply;
pub use self::request::shape;
