//! One entry of the config's `policies`: the code that serves it now, and what outlives a swap.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use parking_lot::Mutex;

use super::audit::Audit;
use super::counters::Counters;
use super::runner::Runner;
use super::scope::Scope;
use crate::component::policy::{self, Loader, Program, STOCK};
use crate::component::{FileWatcher, Pin, in_background};
use crate::config::{PolicyEntry, PolicyMode};
use crate::environment::absolute;
use crate::protocol::{PolicyStatus, RefusedSwap};
use crate::secrets::sha256_hex;

const MAX_NAME_BYTES: usize = 64;

pub struct Policy {
    pub name: String,
    pub mode: PolicyMode,
    pub scope: Scope,
    /// JSON.
    pub settings: Arc<str>,
    pub audits_inputs: bool,
    pub counters: Arc<Counters>,
    pub audit: Audit,
    /// None for a stock policy.
    file: Option<PathBuf>,
    pin: Option<Pin>,
    loader: Arc<Loader>,
    state: Mutex<State>,
    /// Held for a whole reload, so that a slow one cannot put an older file back.
    reloading: tokio::sync::Mutex<()>,
}

struct State {
    program: Arc<Program>,
    last_refusal: Option<RefusedSwap>,
    counts: BTreeMap<&'static str, u64>,
    busy: Duration,
}

impl Policy {
    pub fn open(entry: &PolicyEntry, loader: Arc<Loader>, folder: &Path) -> Result<Arc<Self>> {
        let file = entry.path.as_deref().map(absolute);
        // The watch begins before the file is read, so that no change is missed.
        let watcher = file.as_deref().map(FileWatcher::new);
        let (default_name, bytes) = match (&entry.stock, &file) {
            (Some(typed), None) => {
                let known = || STOCK.map(|(name, _)| name).join(", ");
                let (name, bytes) = policy::stock(typed)
                    .with_context(|| format!("use: {typed:?} is not one of {}; give a file as path", known()))?;
                (name.into(), Ok(bytes.to_vec()))
            }
            (None, Some(file)) => (file.file_stem().unwrap_or_default().to_string_lossy(), policy::read_file(file)),
            _ => bail!("give either use or path"),
        };
        let name = entry.name.as_deref().unwrap_or(&default_name).trim().to_owned();
        let is_plain = (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control);
        ensure!(is_plain, "name: expected one line of 1 to {MAX_NAME_BYTES} bytes");

        let pin = entry.sha256.as_deref().map(|pin| Pin::parse("sha256", pin)).transpose()?;
        let settings = serde_json::to_string(&entry.settings)?;
        let program = bytes.and_then(|bytes| load(&loader, &bytes, pin.as_ref(), &settings));
        let source = file.as_ref().map_or(name.clone(), |file| file.display().to_string());
        let program = program.with_context(|| format!("{source} was refused"))?;

        let state = State { program, last_refusal: None, counts: BTreeMap::new(), busy: Duration::ZERO };
        let policy = Arc::new(Self {
            counters: Arc::new(Counters::stored(folder, &name)),
            audit: Audit::new(folder, &name),
            mode: entry.mode,
            scope: Scope::new(entry)?,
            audits_inputs: entry.audit_inputs,
            state: Mutex::new(state),
            reloading: Default::default(),
            name,
            settings: settings.into(),
            file,
            pin,
            loader,
        });
        if let Some(watcher) = watcher {
            watcher.spawn(&policy, |policy, _| async move { policy.reload().await });
        }
        Ok(policy)
    }

    pub fn is_stock(&self) -> bool {
        self.file.is_none()
    }

    pub fn program(&self) -> Arc<Program> {
        self.state.lock().program.clone()
    }

    /// Loads and checks the file first, so that turns are held up only while one pointer is replaced.
    pub async fn reload(&self) {
        let (Self { name, .. }, Some(file)) = (self, &self.file) else { return };
        let _reloading = self.reloading.lock().await;
        let current = self.program();
        let loaded = in_background(|| match policy::read_file(file)? {
            bytes if sha256_hex(&bytes) == current.sha256 => Ok(current.clone()),
            bytes => load(&self.loader, &bytes, self.pin.as_ref(), &self.settings),
        });
        match loaded {
            Ok(program) => {
                if !Arc::ptr_eq(&program, &current) {
                    tracing::info!("policy {name} now runs {}, from {file:?}", program.sha256);
                }
                let mut state = self.state.lock();
                (state.program, state.last_refusal) = (program, None);
            }
            Err(error) => {
                tracing::warn!("policy {name}: {file:?} was refused, and the old one keeps serving: {error:#}");
                let refusal = RefusedSwap { path: file.display().to_string(), reason: format!("{error:#}") };
                self.state.lock().last_refusal = Some(refusal);
            }
        }
    }

    pub fn tally(&self, outcome: &'static str, took: Duration) {
        let mut state = self.state.lock();
        *state.counts.entry(outcome).or_default() += 1;
        state.busy += took;
    }

    pub fn status(&self) -> PolicyStatus {
        let state = self.state.lock();
        PolicyStatus {
            name: self.name.clone(),
            source: self.file.as_ref().map_or_else(|| "stock".to_owned(), |file| file.display().to_string()),
            sha256: state.program.sha256.clone(),
            mode: self.mode,
            counts: state.counts.clone(),
            busy_micros: state.busy.as_secs_f64() * 1e6,
            last_refusal: state.last_refusal.clone(),
        }
    }
}

fn load(loader: &Loader, bytes: &[u8], pin: Option<&Pin>, settings: &str) -> Result<Arc<Program>> {
    pin.map(|pin| pin.check(bytes)).transpose()?;
    let program = loader.load(bytes)?;
    Runner::try_settings(&program, settings).map_err(|reason| anyhow!(reason))?;
    Ok(Arc::new(program))
}
