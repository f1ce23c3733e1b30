//! Checks, compiles and links a component.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use wasmtime::component::Linker;

use super::file::{self, Pin};
use super::instance::{self, Component, State};
use super::{cache, engine, smoke};
use crate::protocol::Identity;
use crate::secrets::sha256_hex;
use crate::wit::HarnessPre;

/// The stock component.
pub const EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/copilot_guest.wasm"));

/// The only interfaces that a component may import. They are all that it can reach outside its sandbox.
pub const IMPORTS: [&str; 4] =
    ["wasi:clocks/wall-clock", "copilot:harness/types", "copilot:harness/credentials", "copilot:harness/log"];

const WIT_VERSION: &str = "2.0.0";
const MAX_FILE_BYTES: u64 = 16 << 20;

pub struct Loader {
    linker: Linker<State>,
    pin: Option<Pin>,
    cache_dir: Option<PathBuf>,
}

impl Loader {
    pub fn new(pin: Option<&str>) -> Result<Self> {
        let pin = pin.map(|pin| Pin::parse("componentSha256", pin)).transpose()?;
        let mut config = wasmtime::Config::new();
        // Only policies need it, and it makes every call slower.
        config.wasm_component_model_async(false).concurrency_support(false);
        Ok(Self { linker: instance::linker(&engine::start(config)?)?, pin, cache_dir: cache::default_dir() })
    }

    /// Caches compiled components in `dir` instead of the user's cache folder. None turns the cache off.
    pub fn with_cache_dir(self, dir: Option<PathBuf>) -> Self {
        Self { cache_dir: dir, ..self }
    }

    pub fn load_file(&self, path: &Path) -> Result<Component> {
        let bytes = file::read(path, MAX_FILE_BYTES)?;
        self.pin.as_ref().map(|pin| pin.check(&bytes)).transpose()?;
        self.load(&bytes)
    }

    pub fn load(&self, bytes: &[u8]) -> Result<Component> {
        let engine = self.linker.engine();
        let compiled = engine::compile(engine, bytes, self.cache_dir.as_deref(), "./dev component")?;

        let shape = compiled.component_type();
        let version =
            shape.exports(engine).find_map(|(name, _)| name.strip_prefix("copilot:harness/")?.split_once('@'));
        let version = version.map(|(_, version)| version.to_owned());
        if let Some(other) = version.as_ref().filter(|&version| version != WIT_VERSION) {
            bail!(
                "it was built for copilot:harness@{other}, and this shim runs {WIT_VERSION}; rebuild it against this \
                 release's wit/, or remove the component setting to use the embedded one"
            );
        }
        let is_allowed = |import: &str| IMPORTS.contains(&import.split_once('@').map_or(import, |(name, _)| name));
        if let Some((import, _)) = shape.imports(engine).find(|(import, _)| !is_allowed(import)) {
            bail!("it imports {import}, and a component may import only {}", IMPORTS.join(", "));
        }
        let version = version.context("it exports nothing of the copilot:harness world")?;
        let linked = self.linker.instantiate_pre(&compiled).and_then(HarnessPre::new);
        let linked = linked.map_err(|error| anyhow!("it does not fit the copilot:harness world: {error:#}"))?;

        let component =
            Component { identity: Identity { version, sha256: sha256_hex(bytes) }, linked, users: Arc::default() };
        smoke::check(&component).context("it failed the smoke call")?;
        crate::platform::release_free_memory();
        Ok(component)
    }
}
