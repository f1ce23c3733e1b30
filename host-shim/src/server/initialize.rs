//! `initialize`: checks the host's version, and starts the services for its config.

use parking_lot::Mutex;

use super::registry::Registry;
use super::{Server, bad_params};
use crate::environment::{Environment, optional_path};
use crate::protocol::{InitializeParams, InitializeResult, VERSION};
use crate::rpc::{Peer, RpcError};
use crate::turn::Services;

pub fn initialize(
    peer: Peer,
    environment: Environment,
    InitializeParams { protocol_version, config, plugin_root, polices_other_runtimes }: InitializeParams,
) -> Result<(Server, InitializeResult), RpcError> {
    if protocol_version != VERSION {
        return Err(bad_params(format_args!("protocolVersion: this shim speaks {VERSION}, not {protocol_version}")));
    }
    let mut services =
        Services::start(config.unwrap_or_default(), environment, optional_path(&plugin_root)).map_err(bad_params)?;
    services.polices_other_runtimes = polices_other_runtimes == Some(true);
    let result = InitializeResult { protocol_version, component: services.components.current().identity.clone() };
    let attempts = Registry::new(services.config.pool.max_attempts.get());
    Ok((Server { peer, services, attempts, external: Mutex::default(), recent_errors: Mutex::default() }, result))
}
