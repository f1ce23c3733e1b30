//! One instance of a policy, with its imports and the limits on what it may say and count.

use std::collections::BTreeMap;
use std::sync::Arc;

use wasmtime::component::{HasSelf, InstancePre, Linker};
use wasmtime::{Engine, Store, Trap, ensure};
use wasmtime_wasi::{WasiCtxView, WasiView};

use super::answers::{
    GROWTH_ALLOWANCE_BYTES, MAX_NAME_BYTES, MAX_REASON_CHARS, admitted, amended, chosen, clip, listed, refusal,
    rewritten, shared,
};
use super::bindings::copilot::policy::{host, notices, vault};
use super::bindings::exports::copilot::policy::{
    admission, allowances, amendments, calls, routing, setup, text, usage,
};
use super::sandbox::{self, Sandbox};
use super::{Call, Export, Input, Outcome, Place};
use crate::component::engine::{self, MAX_RETURNED_BYTES, one_line};

const MAX_NOTES_IN_A_CALL: usize = 32;
/// No card has room for more, and the approver has the whole call as well.
const MAX_QUOTES_IN_A_CALL: usize = 4;
const MAX_COUNTS_IN_A_CALL: usize = 100;

/// What stands behind a policy's `host` and `vault` interfaces.
pub trait Imports: Send + Sync {
    fn fact(&self, name: &str) -> Option<String>;
    fn count(&self, key: &str, amount: f64, ttl_seconds: u32) -> anyhow::Result<f64>;
    fn seal(&self, kind: &str, value: &str) -> anyhow::Result<String>;
}

/// What a policy did during one call, besides answering.
#[derive(Default)]
pub struct Trace {
    pub notes: Vec<String>,
    /// Parts of a call, for its approver.
    pub quotes: Vec<String>,
    /// Each line for people, and whether it is for the owner.
    pub messages: Vec<(String, bool)>,
    /// The total that each counter had before the call first used it.
    pub counters: BTreeMap<String, f64>,
    /// Of stdout and stderr.
    pub output: String,
    counts: usize,
}

pub struct State {
    imports: Arc<dyn Imports>,
    trace: Trace,
    sandbox: Sandbox,
}

pub fn linker(engine: &Engine) -> wasmtime::Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    sandbox::add_to_linker(&mut linker)?;
    host::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    vault::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    notices::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    Ok(linker)
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        self.sandbox.view()
    }
}

impl host::Host for State {
    fn fact(&mut self, name: String) -> wasmtime::Result<Option<String>> {
        Ok(self.imports.fact(&name))
    }

    fn count(&mut self, key: String, amount: f64, ttl_seconds: u32) -> wasmtime::Result<f64> {
        let Trace { counts, counters, .. } = &mut self.trace;
        *counts += 1;
        ensure!(*counts <= MAX_COUNTS_IN_A_CALL, "it counted more than {MAX_COUNTS_IN_A_CALL} times in one call");
        ensure!(key.len() <= MAX_NAME_BYTES, "it used a counter's key of more than {MAX_NAME_BYTES} bytes");
        let total =
            self.imports.count(&key, amount, ttl_seconds).map_err(|error| wasmtime::format_err!("{error:#}"))?;
        counters.entry(key).or_insert(total - amount);
        Ok(total)
    }

    fn note(&mut self, text: String) -> wasmtime::Result<()> {
        let notes = &mut self.trace.notes;
        ensure!(notes.len() < MAX_NOTES_IN_A_CALL, "it wrote more than {MAX_NOTES_IN_A_CALL} notes in one call");
        notes.push(one_line(&text));
        Ok(())
    }

    fn quote(&mut self, text: String) -> wasmtime::Result<()> {
        if self.trace.quotes.len() < MAX_QUOTES_IN_A_CALL {
            self.trace.quotes.push(one_line(&text));
        }
        Ok(())
    }
}

impl notices::Host for State {
    fn tell(&mut self, audience: notices::Audience, text: String) -> wasmtime::Result<()> {
        let messages = &mut self.trace.messages;
        ensure!(messages.len() < MAX_NOTES_IN_A_CALL, "it told more than {MAX_NOTES_IN_A_CALL} lines in one call");
        messages.push((one_line(&text), audience == notices::Audience::Owner));
        Ok(())
    }
}

impl vault::Host for State {
    fn seal(&mut self, kind: String, value: String) -> wasmtime::Result<String> {
        self.imports.seal(&kind, &value).map_err(|error| wasmtime::format_err!("{error:#}"))
    }
}

/// A policy's code, ready to be instantiated.
pub struct Program {
    pub sha256: String,
    /// Whether it imports the vault.
    pub seals: bool,
    pub(super) linked: InstancePre<State>,
    pub(super) setup: setup::GuestIndices,
    pub(super) routing: Option<routing::GuestIndices>,
    pub(super) admission: Option<admission::GuestIndices>,
    pub(super) amendments: Option<amendments::GuestIndices>,
    pub(super) calls: Option<calls::GuestIndices>,
    pub(super) text: Option<text::GuestIndices>,
    pub(super) usage: Option<usage::GuestIndices>,
    pub(super) allowances: Option<allowances::GuestIndices>,
}

impl Program {
    pub fn exports(&self, export: Export) -> bool {
        match export {
            Export::Choose => self.routing.is_some(),
            Export::Admit => self.admission.is_some(),
            Export::Amend => self.amendments.is_some(),
            Export::Check => self.calls.is_some(),
            Export::Rewrite => self.text.is_some(),
            Export::Spent => self.usage.is_some(),
            Export::Left | Export::TopUp | Export::Describe => self.allowances.is_some(),
        }
    }
}

/// A policy that has taken its settings. After a fault it must not be asked again.
pub struct Instance {
    store: Store<State>,
    exports: Exports,
    growth_allowance: usize,
}

struct Exports {
    routing: Option<routing::Guest>,
    admission: Option<admission::Guest>,
    amendments: Option<amendments::Guest>,
    calls: Option<calls::Guest>,
    text: Option<text::Guest>,
    usage: Option<usage::Guest>,
    allowances: Option<allowances::Guest>,
}

impl Instance {
    /// The error is the policy's own refusal of the settings, or why it failed.
    pub fn new(program: &Program, settings: &str, imports: Arc<dyn Imports>) -> (Result<Self, String>, Trace) {
        let state = State { imports, trace: Trace::default(), sandbox: Sandbox::new() };
        let mut store = Store::new(program.linked.engine(), state);
        store.limiter(|state| &mut state.sandbox.limits);
        store.set_hostcall_fuel(MAX_RETURNED_BYTES);
        let (started, trace) = call(&mut store, |store| {
            let instance = program.linked.instantiate(&mut *store)?;
            let exports = Exports {
                routing: program.routing.as_ref().map(|found| found.load(&mut *store, &instance)).transpose()?,
                admission: program.admission.as_ref().map(|found| found.load(&mut *store, &instance)).transpose()?,
                amendments: program.amendments.as_ref().map(|found| found.load(&mut *store, &instance)).transpose()?,
                calls: program.calls.as_ref().map(|found| found.load(&mut *store, &instance)).transpose()?,
                text: program.text.as_ref().map(|found| found.load(&mut *store, &instance)).transpose()?,
                usage: program.usage.as_ref().map(|found| found.load(&mut *store, &instance)).transpose()?,
                allowances: program.allowances.as_ref().map(|found| found.load(&mut *store, &instance)).transpose()?,
            };
            let configured = program.setup.load(&mut *store, &instance)?.call_configure(store, settings)?;
            Ok(configured.map(|()| exports).map_err(clip))
        });
        (started.flatten().map(|exports| Self { store, exports, growth_allowance: GROWTH_ALLOWANCE_BYTES }), trace)
    }

    /// A function that the policy does not export allows everything.
    pub fn decide(&mut self, input: &Input) -> (Outcome, Trace) {
        let Self { store, exports, growth_allowance } = self;
        let Exports { routing, admission, amendments, calls, text: rewriter, usage, allowances } = exports;
        let (outcome, trace) = call(store, |store| {
            let outcome = match input {
                Input::Admit { prompt, tools } => {
                    admission.as_ref().map(|policy| admitted(policy.call_admit(store, prompt, tools)?))
                }
                Input::Choose { prompt } => routing.as_ref().map(|policy| chosen(policy.call_choose(store, prompt)?)),
                Input::Amend(Call { tool, arguments }) => amendments
                    .as_ref()
                    .map(|policy| amended(arguments, policy.call_amend(store, tool, arguments)?, growth_allowance)),
                Input::Check(Call { tool, arguments }) => {
                    calls.as_ref().map(|policy| policy.call_check(store, tool, arguments).map(Outcome::from))
                }
                Input::Rewrite { place, text } => rewriter.as_ref().map(|policy| {
                    rewritten(text, policy.call_rewrite(store, (*place).into(), text)?, growth_allowance)
                }),
                Input::Spent { model, input_tokens, output_tokens, credits } => usage.as_ref().map(|policy| {
                    let spent = policy.call_spent(store, model, *input_tokens, *output_tokens, *credits)?;
                    Ok(spent.map_or_else(refusal, |()| Outcome::Allow))
                }),
                Input::Left {} => allowances.as_ref().map(|policy| shared(policy.call_left(store)?)),
                Input::TopUp { unit, amount, named } => allowances.as_ref().map(|policy| {
                    let lines = policy.call_top_up(store, (*unit).into(), *amount, named.as_deref())?;
                    listed(lines, |lines| Outcome::Raise { lines })
                }),
                Input::Describe { named } => allowances
                    .as_ref()
                    .map(|policy| listed(policy.call_describe(store, named)?, |lines| Outcome::Report { lines })),
            };
            outcome.unwrap_or(Ok(Outcome::Allow))
        });
        (outcome.unwrap_or_else(|reason| Outcome::Fault { reason }), trace)
    }
}

fn call<T>(
    store: &mut Store<State>,
    run: impl FnOnce(&mut Store<State>) -> wasmtime::Result<T>,
) -> (Result<T, String>, Trace) {
    engine::start_deadline(store);
    let answer = run(store);
    let state = store.data_mut();
    let trace = Trace { output: state.sandbox.take_output(), ..std::mem::take(&mut state.trace) };
    (answer.map_err(|error| explain(&error, &trace)), trace)
}

/// A panic or an exception reaches us as a bare trap. Its message is on stderr or, in a build without WASI, in a note.
fn explain(error: &wasmtime::Error, trace: &Trace) -> String {
    let gave_up = error.downcast_ref() == Some(&Trap::UnreachableCodeReached);
    let is_boilerplate =
        |line: &str| line.is_empty() || line.starts_with("thread '") || line.starts_with("note: run with");
    let mut lines: Vec<_> = trace.output.lines().map(str::trim).filter(|line| !is_boilerplate(line)).collect();
    if lines.is_empty() {
        lines.extend(trace.notes.last().map(String::as_str));
    }
    match lines.join(" ") {
        // A traceback ends with its message.
        words if gave_up && !words.is_empty() => {
            one_line(&words[words.ceil_char_boundary(words.len().saturating_sub(MAX_REASON_CHARS))..])
        }
        _ => engine::explain(error),
    }
}

impl From<Place> for text::Place {
    fn from(place: Place) -> Self {
        match place {
            Place::System => Self::System,
            Place::Prompt => Self::Prompt,
            Place::Recap => Self::Recap,
            Place::ToolResult => Self::ToolResult,
            Place::Reply => Self::Reply,
            Place::Reasoning => Self::Reasoning,
        }
    }
}
