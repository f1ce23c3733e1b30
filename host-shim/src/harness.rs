//! What every attempt of an initialized shim shares.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::OnceCell;

use crate::attempt::{Incognito, Registry};
use crate::component::{Slot, SlotStatus};
use crate::config::Config;
use crate::environment::{Environment, optional_path};
use crate::failure::{ErrorCode, Failure, Result};
use crate::housekeeping::{self, Housekeeping};
use crate::ledger::Ledger;
use crate::platform;
use crate::protocol::RuntimeStatus;
use crate::proxy::Proxy;
use crate::proxy::dialer::Dialer;
use crate::runtime::{self, Pool};
use crate::secrets::TOKEN_VARIABLES;
use crate::store::{ChatDir, ChatLock, Home, PendingWrites};

pub struct Harness {
    pub config: Config,
    pub environment: Environment,
    pub components: Arc<Slot>,
    pub pool: Arc<Pool>,
    pub dialer: Dialer,
    pub attempts: Arc<Registry>,
    pub incognito: Incognito,
    pub pending_writes: PendingWrites,
    pub housekeeping: Housekeeping,
    pub ledger: Mutex<Ledger>,
    plugin_root: Option<PathBuf>,
    proxy: OnceCell<Arc<Proxy>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pid: u32,
    version: &'static str,
    rss_bytes: Option<u64>,
    attempts: usize,
    #[serde(flatten)]
    components: SlotStatus,
    runtimes: Vec<RuntimeStatus>,
    #[serde(flatten)]
    ledger: Ledger,
}

impl Harness {
    pub fn new(
        mut config: Config,
        environment: Environment,
        plugin_root: Option<PathBuf>,
    ) -> anyhow::Result<Arc<Self>> {
        for name in TOKEN_VARIABLES {
            if config.runtime.env.remove(name).is_some() {
                tracing::warn!(
                    "runtime.env.{name} is left out, so that the runtime cannot pick a token by itself; use auth.gitHubToken"
                );
            }
        }
        let harness = Arc::new(Self {
            dialer: Dialer::new(config.byok.allow_origins.clone(), optional_path(&config.ca_file).as_deref())?
                .trusting(environment.get("NODE_EXTRA_CA_CERTS")),
            components: Slot::open(optional_path(&config.component), config.component_sha256.as_deref())?,
            pool: Pool::start(config.pool),
            attempts: Registry::new(config.pool.max_attempts.get()),
            incognito: Incognito::default(),
            pending_writes: PendingWrites::default(),
            housekeeping: Housekeeping::default(),
            ledger: Mutex::default(),
            proxy: OnceCell::new(),
            config,
            environment,
            plugin_root,
        });
        housekeeping::start(&harness);
        Ok(harness)
    }

    pub async fn lock(&self, home: &Home, session_id: &str) -> Result<ChatLock> {
        ChatLock::acquire(&ChatDir::new(home, session_id), &self.pending_writes, self.config.lock_timeout()).await
    }

    /// Listens only once something needs it.
    pub async fn proxy(&self) -> Result<&Arc<Proxy>> {
        let started = self.proxy.get_or_try_init(Proxy::start).await;
        started.map_err(|error| {
            Failure::of_exhaustion(&error).unwrap_or_else(|| {
                ErrorCode::RuntimeError.because(format_args!("the BYOK proxy cannot listen on loopback: {error}"))
            })
        })
    }

    pub fn runtime_path(&self) -> Result<PathBuf> {
        runtime::locate(optional_path(&self.config.runtime.path), self.plugin_root.as_deref(), &self.environment)
    }

    pub fn status(&self) -> Status {
        Status {
            pid: std::process::id(),
            version: env!("CARGO_PKG_VERSION"),
            rss_bytes: platform::resident_bytes(std::process::id()),
            attempts: self.attempts.len(),
            components: self.components.status(),
            runtimes: self.pool.status(),
            ledger: self.ledger.lock().clone(),
        }
    }
}
