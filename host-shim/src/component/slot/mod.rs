//! Which component serves new attempts: swapping it, and rolling back one that has never worked.

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Instant;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::task::block_in_place;

use super::engine::in_background;
use super::file::FileWatcher;
use super::instance::Component;
use super::loader::{EMBEDDED, Loader};
use crate::protocol::{Identity, RefusedSwap, Rollback, SlotStatus, Swapped};

const FAULTS_BEFORE_ROLLBACK: u32 = 3;

pub struct Slot {
    loader: Loader,
    configured: Option<PathBuf>,
    state: Mutex<State>,
    /// Held for a whole swap, so that swaps take effect in the order in which they were requested.
    swapping: tokio::sync::Mutex<()>,
}

/// A loaded component and its record in attempts.
struct Entry {
    component: Arc<Component>,
    /// None for the embedded component.
    file: Option<PathBuf>,
    has_finished_a_turn: bool,
    consecutive_faults: u32,
}

impl Entry {
    fn new(component: Component, file: Option<PathBuf>) -> Self {
        Self { component: Arc::new(component), file, has_finished_a_turn: false, consecutive_faults: 0 }
    }
}

struct State {
    current: Entry,
    /// The component that a rollback returns to.
    last_good: Option<Entry>,
    /// Replaced components, which running turns may still use.
    retired: Vec<Weak<Component>>,
    last_refusal: Option<RefusedSwap>,
    last_rollback: Option<Rollback>,
}

impl State {
    /// Makes `next` the current component, and returns the previous one.
    fn publish(&mut self, next: Entry) -> Entry {
        self.retired.retain(|old| old.strong_count() > 0 && old.as_ptr() != Arc::as_ptr(&next.component));
        self.retired.push(Arc::downgrade(&self.current.component));
        std::mem::replace(&mut self.current, next)
    }
}

impl Slot {
    /// Fails if the configured file cannot be loaded, because the embedded component would silently drop its rules.
    pub fn open(configured: Option<PathBuf>, pin: Option<&str>) -> Result<Arc<Self>> {
        Self::with_loader(Loader::new(pin)?, configured)
    }

    fn with_loader(loader: Loader, configured: Option<PathBuf>) -> Result<Arc<Self>> {
        let watcher = configured.as_deref().map(FileWatcher::new);
        let component = block_in_place(|| match &configured {
            Some(path) => loader.load_file(path).with_context(|| format!("component: {} was refused", path.display())),
            None => loader.load(EMBEDDED),
        })?;
        let current = Entry::new(component, configured.clone());
        let state = State { current, last_good: None, retired: Vec::new(), last_refusal: None, last_rollback: None };
        let slot = Arc::new(Self { loader, configured, state: Mutex::new(state), swapping: Default::default() });
        if let Some(watcher) = watcher {
            // The slot logs a refusal and keeps it for `status`.
            watcher.spawn(&slot, |slot, file| async move { drop(slot.swap(&file).await) });
        }
        Ok(slot)
    }

    pub fn current(&self) -> Arc<Component> {
        self.state.lock().current.component.clone()
    }

    /// Loads and checks the file first, so that new attempts are held up only while one pointer is replaced.
    pub async fn swap(&self, path: &Path) -> Result<Swapped> {
        let _swapping = self.swapping.lock().await;
        let started = Instant::now();
        let component = in_background(|| self.loader.load_file(path))
            .inspect_err(|error| {
                tracing::warn!("component {path:?} was refused, and the old one keeps serving: {error:#}");
                self.state.lock().last_refusal =
                    Some(RefusedSwap { path: path.display().to_string(), reason: format!("{error:#}") });
            })
            .with_context(|| format!("{} was refused", path.display()))?;
        let identity = component.identity.clone();
        let mut next = Entry::new(component, Some(path.to_owned()));

        let prepared = Instant::now();
        let mut state = self.state.lock();
        let is_proven = |known: &Entry| known.has_finished_a_turn && known.component.identity == identity;
        next.has_finished_a_turn = is_proven(&state.current) || state.last_good.as_ref().is_some_and(is_proven);
        let old = state.publish(next);
        let was_good = state.last_good.is_none() || old.has_finished_a_turn;
        // Unmapping a component takes longer than the swap, so it waits until the lock is free.
        let _discarded = if was_good { state.last_good.replace(old) } else { Some(old) };
        drop(state);
        let pause = prepared.elapsed();

        tracing::info!("component {} now serves, from {path:?}", identity.sha256);
        let advice = self.persistence_advice(path, &identity);
        Ok(Swapped {
            component: identity.clone(),
            identity,
            persistent: advice.is_none(),
            advice,
            prepare_ms: (prepared - started).as_secs_f64() * 1e3,
            pause_micros: pause.as_secs_f64() * 1e6,
        })
    }

    /// Says how to keep the component across a restart. Returns None if a restart would load the same bytes anyway.
    fn persistence_advice(&self, path: &Path, swapped: &Identity) -> Option<String> {
        let after_restart =
            self.configured.as_ref().map_or_else(|| EMBEDDED.to_vec(), |file| std::fs::read(file).unwrap_or_default());
        (crate::secrets::sha256_hex(after_restart) != swapped.sha256).then(|| match &self.configured {
            Some(file) => format!("A restart goes back to {}. To keep this component, copy it over that file.", file.display()),
            None => format!(
                "A restart goes back to the embedded component. To keep this one, set plugins.entries.copilot.config.component to {path:?}."
            ),
        })
    }

    /// Records how `component` did in an attempt: `fault` is why it failed, if it did.
    pub fn report(&self, component: &Arc<Component>, fault: Option<&str>) {
        let mut state = self.state.lock();
        let current = &mut state.current;
        if !Arc::ptr_eq(&current.component, component) {
            return;
        }
        let Some(fault) = fault else {
            (current.has_finished_a_turn, current.consecutive_faults) = (true, 0);
            return;
        };
        current.consecutive_faults += 1;
        // A component that has finished a turn may be enforcing a rule, and a few odd inputs must not remove it.
        if !current.has_finished_a_turn
            && current.consecutive_faults >= FAULTS_BEFORE_ROLLBACK
            && let Some(good) = state.last_good.take()
        {
            let (from, to) = (component.identity.sha256.clone(), good.component.identity.sha256.clone());
            let reason = format!("{FAULTS_BEFORE_ROLLBACK} faults in a row, the last being: {fault}");
            tracing::error!("component {from} was rolled back to {to} after {reason}");
            state.publish(good);
            state.last_rollback = Some(Rollback { from, to, reason });
        }
    }

    pub fn status(&self) -> SlotStatus {
        let state = self.state.lock();
        let draining = state.retired.iter().filter_map(Weak::upgrade).filter(|old| old.is_in_use());
        let Entry { component, file, .. } = &state.current;
        SlotStatus {
            component: component.identity.clone(),
            component_source: file.as_ref().map_or_else(|| "embedded".to_owned(), |file| file.display().to_string()),
            draining: draining.map(|old| old.identity.clone()).collect(),
            last_refusal: state.last_refusal.clone(),
            last_rollback: state.last_rollback.clone(),
        }
    }
}
