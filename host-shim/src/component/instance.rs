//! One instance of the component, with its imports and its limits.

use std::sync::Arc;
use std::time::Instant;

use wasmtime::component::{HasSelf, Linker, ResourceTable};
use wasmtime::{Engine, Store, StoreLimits, StoreLimitsBuilder};
use wasmtime_wasi::clocks::{WasiClocks, WasiClocksCtx, WasiClocksCtxView};

use super::engine::{self, MAX_LOG_LINES, MAX_MEMORY_BYTES, MAX_RETURNED_BYTES, MAX_TABLE_ELEMENTS};
use crate::failure::{ErrorCode, Failure, Result};
use crate::protocol::Identity;
use crate::wit::credentials::{self, Source};
use crate::wit::{Harness, HarnessPre, log, types};

const MAX_TABLES: usize = 8;

pub struct State {
    fingerprints: Vec<(Source, String)>,
    log_lines: u32,
    call_started: Instant,
    limits: StoreLimits,
    clocks: WasiClocksCtx,
    table: ResourceTable,
}

pub fn linker(engine: &Engine) -> wasmtime::Result<Linker<State>> {
    let mut linker = Linker::<State>::new(engine);
    wasmtime_wasi::p2::bindings::clocks::wall_clock::add_to_linker::<_, WasiClocks>(&mut linker, |state| {
        WasiClocksCtxView { ctx: &mut state.clocks, table: &mut state.table }
    })?;
    types::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    credentials::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    log::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    Ok(linker)
}

impl types::Host for State {}

impl credentials::Host for State {
    fn fingerprint(&mut self, wanted: Source) -> wasmtime::Result<Option<String>> {
        Ok(self.fingerprints.iter().find(|(source, _)| *source == wanted).map(|(_, print)| print.clone()))
    }
}

impl log::Host for State {
    fn write(&mut self, level: log::Level, message: String) -> wasmtime::Result<()> {
        self.log_lines += 1;
        wasmtime::ensure!(self.log_lines <= MAX_LOG_LINES, "it wrote more than {MAX_LOG_LINES} log lines");
        let line = engine::one_line(&message);
        match level {
            log::Level::Debug => tracing::debug!("component: {line}"),
            log::Level::Info => tracing::info!("component: {line}"),
            log::Level::Warn => tracing::warn!("component: {line}"),
        }
        Ok(())
    }
}

pub struct Component {
    pub identity: Identity,
    pub(super) linked: HarnessPre<State>,
    /// Each live instance holds a clone, so the count tells whether the component is in use.
    pub(super) users: Arc<()>,
}

impl Component {
    pub(super) fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.users) > 1
    }
}

/// An instance. It keeps its component until it is dropped, whatever is swapped in meanwhile.
pub struct Guest {
    store: Store<State>,
    exports: Harness,
    _in_use: Arc<()>,
}

impl Guest {
    pub fn new(component: &Component) -> Result<Self> {
        let limits = StoreLimitsBuilder::new()
            .memories(1)
            .memory_size(MAX_MEMORY_BYTES)
            .tables(MAX_TABLES)
            .table_elements(MAX_TABLE_ELEMENTS)
            .trap_on_grow_failure(true)
            .build();
        let state = State {
            fingerprints: Vec::new(),
            log_lines: 0,
            call_started: Instant::now(),
            limits,
            clocks: WasiClocksCtx::default(),
            table: ResourceTable::new(),
        };
        let mut store = Store::new(component.linked.engine(), state);
        store.limiter(|state| &mut state.limits);
        store.epoch_deadline_callback(|store| engine::on_tick(store.data().call_started));
        store.set_hostcall_fuel(MAX_RETURNED_BYTES);
        let exports = with_deadline(&mut store, |store| component.linked.instantiate(store))?;
        Ok(Self { store, exports, _in_use: component.users.clone() })
    }

    /// Tells the instance which secrets exist.
    pub(crate) fn set_fingerprints(&mut self, fingerprints: Vec<(Source, String)>) {
        self.store.data_mut().fingerprints = fingerprints;
    }

    /// Runs guest code. However it misbehaves, the result is a `COMPONENT_FAULT`.
    pub fn call<T>(&mut self, call: impl FnOnce(&Harness, &mut Store<State>) -> wasmtime::Result<T>) -> Result<T> {
        with_deadline(&mut self.store, |store| call(&self.exports, store))
    }
}

fn with_deadline<T>(store: &mut Store<State>, run: impl FnOnce(&mut Store<State>) -> wasmtime::Result<T>) -> Result<T> {
    store.data_mut().call_started = Instant::now();
    store.set_epoch_deadline(1);
    run(store).map_err(|error| fault(&error))
}

fn fault(error: &wasmtime::Error) -> Failure {
    ErrorCode::ComponentFault.because(format_args!("the component failed: {}", engine::explain(error)))
}
