//! What all the turns of one shim share.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::chat::Chats;
use crate::component::Slot;
use crate::config::Config;
use crate::environment::{Environment, optional_path};
use crate::failure::{ErrorCode, Result};
use crate::host::Host;
use crate::policy::Policies;
use crate::protocol::{AgentUsage, Event};
use crate::proxy::Proxy;
use crate::proxy::dialer::Dialer;
use crate::runtime::{self, Package, Pool};
use crate::secrets::TOKEN_VARIABLES;

/// What each agent has spent since the shim started.
pub type SpentByAgent = Arc<Mutex<BTreeMap<String, AgentUsage>>>;

pub struct Services {
    pub config: Config,
    pub environment: Environment,
    pub components: Arc<Slot>,
    pub policies: Policies,
    pub pool: Arc<Pool>,
    pub chats: Arc<Chats>,
    pub dialer: Dialer,
    pub spent: SpentByAgent,
    /// Whether the host has the policies enforced on other runtimes too.
    pub polices_other_runtimes: bool,
    plugin_root: Option<PathBuf>,
    proxy: OnceCell<Arc<Proxy>>,
}

impl Services {
    pub fn start(mut config: Config, environment: Environment, plugin_root: Option<PathBuf>) -> anyhow::Result<Self> {
        for name in TOKEN_VARIABLES {
            if config.runtime.env.remove(name).is_some() {
                tracing::warn!(
                    "runtime.env.{name} is left out, so that the runtime cannot pick a token by itself; use auth.gitHubToken"
                );
            }
        }
        let dialer = Dialer::new(config.byok.allow_origins.clone(), optional_path(&config.ca_file).as_deref())?;
        let pool = Pool::start(config.pool);
        Ok(Self {
            dialer: dialer.trusting(environment.get("NODE_EXTRA_CA_CERTS")),
            components: Slot::open(optional_path(&config.component), config.component_sha256.as_deref())?,
            policies: Policies::open(&config.policies, &environment)?,
            chats: Chats::start(&config, pool.clone()),
            spent: SpentByAgent::default(),
            polices_other_runtimes: false,
            proxy: OnceCell::new(),
            config,
            environment,
            pool,
            plugin_root,
        })
    }

    /// Starts the proxy on its first use, so that a shim that never needs one opens no port.
    pub async fn proxy(&self) -> Result<&Arc<Proxy>> {
        self.proxy.get_or_try_init(Proxy::start).await.map_err(|error| {
            let why = format!("the BYOK proxy cannot listen on loopback: {error}");
            ErrorCode::RuntimeError.because(why).unless_exhausted(&error)
        })
    }

    pub fn runtime_path(&self) -> Result<PathBuf> {
        runtime::locate(optional_path(&self.config.runtime.path), self.plugin_root.as_deref(), &self.environment)
    }

    pub async fn download_missing_runtime(&self, host: &Host) -> Result<()> {
        if optional_path(&self.config.runtime.path).is_some() || self.runtime_path().is_ok() {
            return Ok(());
        }
        let package = Package::BUNDLED;
        let message =
            format!("Downloading GitHub's Copilot runtime, about {} MB. This happens once.", package.megabytes);
        tracing::info!("{message}");
        host.emit(Event::Waiting { message }).await;
        // In a task of its own, so that on a slow line it outlasts a turn that times out.
        let download = tokio::spawn(package.install(self.environment.clone(), drop));
        download.await.map_err(|panic| ErrorCode::RuntimeError.because(panic))?.map(drop).map_err(|why| {
            ErrorCode::CopilotSdkMissing.because(format_args!(
                "the Copilot runtime could not be downloaded: {why:#}; then write again, or run `openclaw copilot install`"
            ))
        })
    }

    pub async fn shut_down(&self) {
        self.chats.retry_writes();
        self.pool.shut_down().await;
    }
}
