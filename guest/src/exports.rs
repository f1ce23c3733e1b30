//! Implements the component's exports for any [`Policy`], by calling the policy or the module of the same name.

use std::cell::RefCell;
use std::marker::PhantomData;

use crate::auth::{Account, Agent, Request};
use crate::bindings::wasi::clocks::wall_clock;
use crate::bindings::wit;
use crate::byok::Route;
use crate::doctor::{Finding, Observation};
use crate::errors::Complaint;
use crate::limits::{Fitted, Limiter};
use crate::permissions::Rule;
use crate::policy::Policy;
use crate::providers::Lane;
use crate::questions::{Answer, Question};
use crate::recovery::{EndedTurn, Opening, Refusals};
use crate::replies::Reader;
use crate::threads::{Binding, Chat, Memory, Plan, Settings, Stored, Wishes};
use crate::tools::{Offer, Tool};
use crate::transcript::Entry;
use crate::turn::{Action, CallUsage, Event, Happening, Setup, Tokens, ToolResult, Turn};
use crate::types::{Failure, Message, Model, ModelOptions, Notice};
use crate::{auth, causes, doctor, errors, log, permissions, providers};
use crate::{failover, headers, results, retries, runtime_errors, staleness, usage};
use crate::{questions, recap, recovery, threads, transcript};

impl<P: Policy> wit::providers::Guest for P {
    fn claim(model: Model) -> Result<Lane, Failure> {
        providers::claim(&model)
    }
}

impl<P: Policy> wit::auth::Guest for P {
    fn home(agent: Agent) -> Result<String, Failure> {
        auth::home(&agent)
    }

    fn resolve(request: Request) -> Result<Account, Failure> {
        P::account(request).inspect(|account| log::write(log::Level::Debug, &format!("using {}", account.label)))
    }
}

impl<P: Policy> wit::byok::Guest for P {
    fn locate(model: Model) -> Result<Route, Failure> {
        P::route(model)
    }
}

impl<P: Policy> wit::tools::Guest for P {
    fn declare(model: Model, tools: Vec<Tool>, can_ask: bool) -> Offer {
        P::offer(model, tools, can_ask)
    }
}

impl<P: Policy> wit::permissions::Guest for P {
    fn allows(policy: Vec<Rule>, kind: String) -> bool {
        permissions::allows(&policy, &kind)
    }
}

impl<P: Policy> wit::questions::Guest for P {
    fn interpret(question: Question, reply: String) -> Option<Answer> {
        questions::interpret(&question, &reply)
    }
}

impl<P: Policy> wit::threads::Guest for P {
    fn key(model: Model, account: Account, workspace: String) -> String {
        threads::key(&model, &account, &workspace)
    }

    fn needs_history(stored: Stored, key: String, cursor: String) -> bool {
        threads::needs_history(&stored, &key, &cursor)
    }

    fn choose(chat: Chat) -> Plan {
        threads::choose(&chat)
    }

    fn configure(model: Model, wishes: Wishes, memory: Memory) -> Settings {
        threads::configure(&model, &wishes, &memory)
    }

    fn after_compaction(mut memory: Memory, succeeded: bool) -> Memory {
        memory.record_compaction(succeeded);
        memory
    }
}

impl<P: Policy> wit::recap::Guest for P {
    fn write(model: Model, unseen: Vec<Message>) -> Option<String> {
        recap::write(&model, &unseen)
    }
}

impl<P: Policy> wit::transcript::Guest for P {
    fn identity(role: String, content: String) -> Option<String> {
        Some(transcript::identity(&role, &serde_json::from_str(&content).ok()?))
    }
}

impl<P: Policy> wit::errors::Guest for P {
    fn classify(complaint: Complaint, credential: String) -> Failure {
        errors::classify(&complaint, &credential)
    }

    fn blames_thread(failure: Failure) -> bool {
        errors::blames_thread(&failure)
    }
}

impl<P: Policy> wit::causes::Guest for P {
    fn name(failure: Failure) -> Option<String> {
        causes::name(&failure).map(str::to_owned)
    }
}

impl<P: Policy> wit::replies::Guest for P {
    type Reader = RefCell<Reader>;
}

impl wit::replies::GuestReader for RefCell<Reader> {
    fn new(_model: Model, options: ModelOptions) -> Self {
        Self::new(Reader::new(&(&options).into()))
    }

    fn read(&self, events: Vec<Event>) -> Vec<Event> {
        self.borrow_mut().read(events)
    }
}

impl<P: Policy> wit::limits::Guest for P {
    type Limiter = RefCell<Limiter>;
}

impl wit::limits::GuestLimiter for RefCell<Limiter> {
    fn new(model: Model, prompt_bytes: u64) -> Self {
        Self::new(Limiter::new(&model, prompt_bytes))
    }

    fn watch(&self, what: Happening) -> Option<Failure> {
        self.borrow_mut().watch(&what)
    }

    fn tell(&self, name: String, data: String) -> Option<Failure> {
        self.borrow_mut().tell(&name, &data)
    }

    fn fit(&self, returned: ToolResult, invalid: bool) -> Fitted {
        self.borrow_mut().fit(returned, invalid)
    }

    fn recap_bytes(&self) -> u32 {
        self.borrow().recap_bytes()
    }
}

impl<P: Policy> wit::recovery::Guest for P {
    fn after_turn(refusals: Refusals, turn: EndedTurn) -> Refusals {
        recovery::after_turn(refusals, &turn)
    }

    fn after_compaction(refusals: Refusals, outcome: Result<(), Option<Failure>>) -> Refusals {
        recovery::after_compaction(refusals, outcome)
    }

    fn summary_is_partial(used: u64, limit: u64) -> bool {
        recovery::summary_is_partial(used, limit)
    }

    fn withhold(refusals: Refusals, unseen: Vec<Message>) -> Option<Vec<Message>> {
        recovery::withhold(&refusals, unseen)
    }

    fn explain(opening: Opening) -> Vec<Notice> {
        recovery::explain(&opening)
    }

    fn interrupted_round(session_id: String, run_id: String, reply: String) -> Vec<Entry> {
        recovery::interrupted_round(&session_id, &run_id, &reply)
    }
}

impl<P: Policy> wit::headers::Guest for P {
    fn select(configured: Vec<headers::Header>) -> headers::Selection {
        headers::select(&configured)
    }
}

impl<P: Policy> wit::results::Guest for P {
    fn accepts_images(input: Option<Vec<String>>) -> bool {
        results::accepts_images(input.as_deref())
    }

    fn show(output: results::Output, accepts_images: bool) -> results::Shown {
        results::show(&output, accepts_images)
    }
}

impl<P: Policy> wit::usage::Guest for P {
    fn count(model: String, data: String) -> CallUsage {
        usage::count(model, &data)
    }

    fn total(tokens: Tokens) -> u64 {
        usage::total(&tokens)
    }
}

impl<P: Policy> wit::staleness::Guest for P {
    fn is_stale(binding: Binding, key: String) -> bool {
        staleness::is_stale(&binding, &key)
    }

    fn after_failed_resume(failure: Failure, counted: u32) -> staleness::Verdict {
        staleness::after_failed_resume(&failure, counted)
    }

    fn needs_reload(failure: Failure) -> bool {
        staleness::needs_reload(&failure)
    }
}

impl<P: Policy> wit::runtime_errors::Guest for P {
    fn reports(message: String, condition: runtime_errors::Condition) -> bool {
        runtime_errors::reports(&message, condition)
    }
}

impl<P: Policy> wit::retries::Guest for P {
    fn is_transient(failure: Failure) -> bool {
        retries::is_transient(&failure)
    }

    fn delay(failure: Failure, outage: retries::Outage) -> Option<u64> {
        retries::delay(&failure, outage)
    }
}

impl<P: Policy> wit::failover::Guest for P {
    fn advise(code: String) -> failover::Advice {
        failover::advise(&code)
    }
}

impl<P: Policy> wit::doctor::Guest for P {
    fn judge(observation: Observation) -> Vec<Finding> {
        doctor::judge(observation)
    }
}

impl<P: Policy> wit::turn::Guest for P {
    type Machine = Machine<P>;
}

impl<P: Policy> wit::named_events::Guest for P {
    fn tell(machine: wit::turn::MachineBorrow<'_>, name: String, data: String) {
        machine.get::<Machine<P>>().0.borrow_mut().tell(&name, &data);
    }
}

pub struct Machine<P>(RefCell<Turn>, PhantomData<P>);

impl<P: Policy> wit::turn::GuestMachine for Machine<P> {
    fn new(setup: Setup) -> Self {
        Self(RefCell::new(Turn::new(setup)), PhantomData)
    }

    fn step(&self, events: Vec<Event>) -> Vec<Action> {
        let now = wall_clock::now();
        let mut turn = self.0.borrow_mut();
        let actions = turn.step(events, now.seconds * 1000 + u64::from(now.nanoseconds / 1_000_000));
        turn.reviewed(actions, P::review)
    }
}
