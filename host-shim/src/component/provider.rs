//! The calls into the component's `provider` export.

use std::sync::Arc;

use parking_lot::Mutex;
use uuid::Uuid;
use wasmtime::Store;
use wasmtime::component::ResourceAny;

use super::instance::{Component, Guest, State};
use crate::failure::Result;
use crate::wit::admission::Route;
use crate::wit::provider::{GuestCall, Output, Request, Setup, UnmetSetting};
use crate::wit::types::{Model, ModelOptions};

/// The methods of `provider.call`. The outer error is the component's fault, and the inner one is the provider's.
pub trait Translator: Send {
    fn request(&mut self, request: &Request, held_bytes: u64) -> Result<Request>;
    fn events(&mut self, batch: &str) -> Result<Result<Output, String>>;
    fn answer(&mut self, body: &str) -> Result<Result<Output, String>>;
    fn error(&mut self, status: u16, body: &str) -> Result<String>;
}

/// Gives the translator of one model call. Its argument says whether the call is a compaction's.
pub type Translators = Box<dyn Fn(bool) -> Result<Box<dyn Translator>> + Send + Sync>;

/// A call has an instance to itself, so it never waits for guest code that runs elsewhere. The turn's next call uses
/// that instance again.
pub fn translators(
    component: Arc<Component>,
    model: Model,
    route: Route,
    options: ModelOptions,
    tools: Vec<String>,
) -> Translators {
    let setup = setup(model, route, options, tools);
    let spare = Arc::new(Mutex::new(None));
    Box::new(move |is_compaction| {
        let used = spare.lock().take();
        let mut guest = used.map_or_else(|| Guest::new(&component), Ok)?;
        let setup = Setup { is_compaction, nonce: Uuid::new_v4().to_string(), ..setup.clone() };
        let resource =
            guest.call(|wit, store| wit.copilot_harness_provider().call().call_constructor(store, &setup))?;
        Ok(Box::new(Call { guest: Some(guest), resource, spare: spare.clone() }))
    })
}

fn setup(model: Model, route: Route, options: ModelOptions, tools: Vec<String>) -> Setup {
    Setup { model, route, options, tools, is_compaction: false, nonce: String::new() }
}

struct Call {
    /// Taken only when the call is dropped.
    guest: Option<Guest>,
    resource: ResourceAny,
    spare: Arc<Mutex<Option<Guest>>>,
}

impl Call {
    fn run<T>(
        &mut self,
        run: impl FnOnce(GuestCall, &mut Store<State>, ResourceAny) -> wasmtime::Result<T>,
    ) -> Result<T> {
        let guest = self.guest.as_mut().expect("a call has its instance until it is dropped");
        guest.call(|wit, store| run(wit.copilot_harness_provider().call(), store, self.resource))
    }
}

impl Translator for Call {
    fn request(&mut self, request: &Request, held_bytes: u64) -> Result<Request> {
        self.run(|methods, store, call| methods.call_request(store, call, request, held_bytes))?
    }

    fn events(&mut self, batch: &str) -> Result<Result<Output, String>> {
        self.run(|methods, store, call| methods.call_events(store, call, batch))
    }

    fn answer(&mut self, body: &str) -> Result<Result<Output, String>> {
        self.run(|methods, store, call| methods.call_answer(store, call, body))
    }

    fn error(&mut self, status: u16, body: &str) -> Result<String> {
        self.run(|methods, store, call| methods.call_error(store, call, status, body))
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        // An instance that has trapped refuses this too, and is not used again.
        if self.run(|_, store, call| call.resource_drop(store)).is_ok() {
            *self.spare.lock() = self.guest.take();
        }
    }
}

impl Guest {
    /// For the smoke call. To refuse the request is a decision, and only a fault is an error.
    pub(super) fn try_model_call(&mut self, model: &Model, route: Route, options: &ModelOptions) -> Result<()> {
        let setup = setup(model.clone(), route, options.clone(), Vec::new());
        let request = Request { headers: Vec::new(), body: r#"{"messages":[],"input":[]}"#.to_owned() };
        self.call(|wit, store| {
            let call = wit.copilot_harness_provider().call().call_constructor(&mut *store, &setup)?;
            wit.copilot_harness_provider().call().call_request(store, call, &request, 0).map(drop)
        })
    }

    pub fn unmet_settings(&mut self, model: &Model, options: &ModelOptions) -> Result<Vec<UnmetSetting>> {
        self.call(|wit, store| wit.copilot_harness_provider().call_unmet(store, model, options))
    }
}
