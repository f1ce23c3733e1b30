//! An initialized server, and `initialize`, which checks the host's version and starts the services for its config.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;

use super::registry::Registry;
use crate::environment::{Environment, optional_path};
use crate::protocol::{InitializeParams, InitializeResult, RecentError, VERSION};
use crate::rpc::{Peer, Reply, bad_params};
use crate::turn::{ExternalTurn, Services};

pub struct Server {
    pub peer: Peer,
    pub services: Services,
    pub attempts: Arc<Registry>,
    /// By the host's id.
    pub external: Mutex<HashMap<String, Arc<Mutex<ExternalTurn>>>>,
    pub recent_errors: Mutex<VecDeque<RecentError>>,
}

pub fn initialize(
    peer: Peer,
    environment: Environment,
    InitializeParams { protocol_version, config, plugin_root, polices_other_runtimes }: InitializeParams,
) -> Reply<(Server, InitializeResult)> {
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
