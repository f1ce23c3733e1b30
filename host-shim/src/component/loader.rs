//! Checks, compiles and links a component.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, bail, ensure};
use wasmtime::Engine;
use wasmtime::component::{InstancePre, Linker};

use super::exports::Linked;
use super::instance::{self, State, TICK};
use super::{cache, smoke};
use crate::protocol::Identity;
use crate::secrets::sha256_hex;

/// The stock component.
pub const EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/copilot.wasm"));

/// The only interfaces that a component may import. They are all that it can reach outside its sandbox.
pub const IMPORTS: [&str; 4] =
    ["wasi:clocks/wall-clock", "copilot:harness/types", "copilot:harness/credentials", "copilot:harness/log"];

const WIT_MAJOR: &str = "1";
const MAX_FILE_BYTES: u64 = 16 << 20;
const CORE_MODULE_HEADER: &[u8] = b"\0asm\x01\0\0\0";

pub struct Component {
    pub identity: Identity,
    pub(super) linked: Linked,
    /// Each live instance holds a clone, so the count tells whether the component is in use.
    pub(super) users: Arc<()>,
}

impl Component {
    pub(super) fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.users) > 1
    }
}

pub struct Loader {
    linker: Linker<State>,
    pin: Option<String>,
    cache_dir: Option<PathBuf>,
    /// The embedded component. It is compiled only once a loaded component lacks an interface.
    stock: OnceLock<InstancePre<State>>,
}

impl Loader {
    pub fn new(pin: Option<&str>) -> Result<Self> {
        let pin = pin.map(|pin| pin.trim().to_ascii_lowercase().trim_start_matches("sha256:").to_owned());
        let is_digest = |pin: &String| pin.len() == 64 && pin.bytes().all(|byte| byte.is_ascii_hexdigit());
        ensure!(pin.as_ref().is_none_or(is_digest), "componentSha256: expected 64 hex digits");

        let mut config = wasmtime::Config::new();
        config.epoch_interruption(true).wasm_backtrace_max_frames(None);
        let engine = Engine::new(&config)?;
        let ticking = engine.weak();
        std::thread::Builder::new().name("epoch".into()).spawn(move || {
            while ticking.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                std::thread::sleep(TICK);
            }
        })?;
        Ok(Self { linker: instance::linker(&engine)?, pin, cache_dir: cache::default_dir(), stock: OnceLock::new() })
    }

    /// Caches compiled components in `dir` instead of the user's cache folder. None turns the cache off.
    pub fn with_cache_dir(self, dir: Option<PathBuf>) -> Self {
        Self { cache_dir: dir, ..self }
    }

    pub fn load_file(&self, path: &Path) -> Result<Component> {
        // Opening a pipe or a device could block for ever.
        ensure!(path.metadata().context("cannot read it")?.is_file(), "it is not a file");
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .context("cannot read it")?;
        ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it is over the size limit of {} MiB", MAX_FILE_BYTES >> 20);
        if let Some(pin) = &self.pin {
            let digest = sha256_hex(&bytes);
            ensure!(digest == *pin, "its SHA-256 is {digest}, and componentSha256 pins {pin}");
        }
        self.load(&bytes)
    }

    pub fn load(&self, bytes: &[u8]) -> Result<Component> {
        ensure!(bytes.starts_with(b"\0asm"), "it is not a WebAssembly component");
        ensure!(
            !bytes.starts_with(CORE_MODULE_HEADER),
            "it is a core module, not a component; wrap it with `./dev component`"
        );
        let engine = self.linker.engine();
        let compiled = cache::compile(engine, bytes, self.cache_dir.as_deref())
            .map_err(|error| anyhow!("it is not a whole, valid component (half written?): {}", error.root_cause()))?;

        let shape = compiled.component_type();
        let version =
            shape.exports(engine).find_map(|(name, _)| name.strip_prefix("copilot:harness/")?.split_once('@'));
        let version = version.map(|(_, version)| version.to_owned());
        if let Some(other) = version.as_ref().filter(|version| version.split('.').next() != Some(WIT_MAJOR)) {
            bail!("it was built for WIT version {other}, and this shim runs {WIT_MAJOR}.x");
        }
        for (import, _) in shape.imports(engine) {
            let name = import.split_once('@').map_or(import, |(name, _)| name);
            ensure!(
                IMPORTS.contains(&name),
                "it imports {import}, and a component may import only {}",
                IMPORTS.join(", ")
            );
        }
        let version = version.context("it exports nothing of the copilot:harness world")?;
        let linked = self.linker.instantiate_pre(&compiled).and_then(|own| Linked::new(own, || self.stock()));
        let linked = linked.map_err(|error| anyhow!("it does not fit the copilot:harness world: {error:#}"))?;

        let component =
            Component { identity: Identity { version, sha256: sha256_hex(bytes) }, linked, users: Arc::default() };
        smoke::check(&component).context("it failed the smoke call")?;
        crate::platform::release_free_memory();
        Ok(component)
    }

    fn stock(&self) -> wasmtime::Result<InstancePre<State>> {
        if let Some(stock) = self.stock.get() {
            return Ok(stock.clone());
        }
        let compiled = cache::compile(self.linker.engine(), EMBEDDED, self.cache_dir.as_deref())?;
        let stock = self.linker.instantiate_pre(&compiled)?;
        Ok(self.stock.get_or_init(|| stock).clone())
    }
}
