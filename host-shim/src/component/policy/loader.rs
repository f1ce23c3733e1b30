//! Checks, compiles and links a policy.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use wasmtime::component::Linker;

use super::bindings::exports::copilot::policy::{
    admission, allowances, amendments, calls, routing, setup, text, usage,
};
use super::instance::{self, Program, State};
use crate::component::{cache, engine, file};
use crate::secrets::sha256_hex;

/// The policies that ship in the shim, by name.
pub const STOCK: [(&str, &[u8]); 4] = [
    ("budget", include_bytes!(concat!(env!("OUT_DIR"), "/policy_budget.wasm"))),
    ("redact", include_bytes!(concat!(env!("OUT_DIR"), "/policy_redact.wasm"))),
    ("rules", include_bytes!(concat!(env!("OUT_DIR"), "/policy_rules.wasm"))),
    ("tools", include_bytes!(concat!(env!("OUT_DIR"), "/policy_tools.wasm"))),
];

const PACKAGE: &str = "copilot:policy/";
const INTERFACES: [&str; 8] = ["setup", "routing", "admission", "amendments", "calls", "text", "usage", "allowances"];
/// A Python build is over half of this.
const MAX_FILE_BYTES: u64 = 32 << 20;

/// The stock policy of this name, in any letter case.
pub fn stock(typed: &str) -> Option<(&'static str, &'static [u8])> {
    STOCK.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(typed.trim()))
}

pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    file::read(path, MAX_FILE_BYTES)
}

pub struct Loader(Linker<State>);

impl Loader {
    pub fn new() -> Result<Self> {
        let mut config = wasmtime::Config::new();
        // Every call is synchronous, but jco's QuickJS backend links these built-ins unless it is told not to.
        config.wasm_component_model_async(true);
        Ok(Self(instance::linker(&engine::start(config)?)?))
    }

    pub fn load(&self, bytes: &[u8]) -> Result<Program> {
        let engine = self.0.engine();
        let compiled = engine::compile(engine, bytes, cache::default_dir().as_deref(), "wasm-tools component new")?;
        let shape = compiled.component_type();

        // A rule under a name or a version that is not ours would never be asked, and so would allow everything.
        let mut exported = Vec::new();
        for (export, _) in shape.exports(engine) {
            let Some(interface) = export.strip_prefix(PACKAGE) else { continue };
            match interface.split_once("@1.") {
                Some((name, _)) if INTERFACES.contains(&name) => exported.push(name),
                _ => bail!("it exports {export}, and this shim knows only {} of version 1", INTERFACES.join(", ")),
            }
        }
        ensure!(exported.contains(&"setup"), "it is not a policy, as it does not export {PACKAGE}setup");
        let has = |interface| exported.contains(&interface);

        let link = || {
            let linked = self.0.instantiate_pre(&compiled)?;
            wasmtime::Result::Ok(Program {
                sha256: sha256_hex(bytes),
                seals: shape.imports(engine).any(|(import, _)| import.starts_with("copilot:policy/vault@")),
                setup: setup::GuestIndices::new(&linked)?,
                admission: has("admission").then(|| admission::GuestIndices::new(&linked)).transpose()?,
                routing: has("routing").then(|| routing::GuestIndices::new(&linked)).transpose()?,
                amendments: has("amendments").then(|| amendments::GuestIndices::new(&linked)).transpose()?,
                calls: has("calls").then(|| calls::GuestIndices::new(&linked)).transpose()?,
                text: has("text").then(|| text::GuestIndices::new(&linked)).transpose()?,
                usage: has("usage").then(|| usage::GuestIndices::new(&linked)).transpose()?,
                allowances: has("allowances").then(|| allowances::GuestIndices::new(&linked)).transpose()?,
                linked,
            })
        };
        let program = link().map_err(|error: wasmtime::Error| anyhow!("{error:#}"));
        crate::platform::release_free_memory();
        program.context("it does not fit the copilot:policy world")
    }
}
