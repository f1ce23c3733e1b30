//! The messages of the stdio protocol. The JSON Schema and the adapter's types are generated from these types, and
//! their doc comments become the descriptions.

mod causes;
mod circumstances;
mod external;
mod host_calls;
pub mod method;
mod params;
mod policy;
mod result;
mod route;
mod run;
mod schema;
mod session;
mod shim;
mod usage;

pub use self::causes::*;
pub use self::circumstances::*;
pub use self::external::*;
pub use self::host_calls::*;
pub use self::method::Method;
pub use self::params::{NoParams, Params};
pub use self::policy::*;
pub use self::result::*;
pub use self::route::*;
pub use self::run::*;
pub use self::schema::schema;
pub use self::session::*;
pub use self::shim::*;
pub use self::usage::*;
