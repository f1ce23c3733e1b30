//! Binds each exported interface on its own, so that the stock component can serve any that a loaded one lacks.

use wasmtime::Store;
use wasmtime::component::{Instance, InstancePre};

use super::instance::State;
use crate::wit;

/// Whether an interface comes from the loaded component or from the stock one.
enum Source<Indices> {
    Own(Indices),
    Stock(Indices),
}

/// Whether the component exports this interface, in any version.
fn exports(component: &InstancePre<State>, interface: &str) -> bool {
    let prefix = format!("copilot:harness/{}@", interface.replace('_', "-"));
    component.component().component_type().exports(component.engine()).any(|(name, _)| name.starts_with(&prefix))
}

macro_rules! interfaces {
    ($($interface:ident => $accessor:ident),+ $(,)?) => {
        /// A component that is ready to be instantiated.
        pub struct Linked {
            own: InstancePre<State>,
            /// None if the component lacks nothing.
            stock: Option<InstancePre<State>>,
            named_events: Option<Source<wit::named_events::GuestIndices>>,
            $($interface: Source<wit::$interface::GuestIndices>),+
        }

        /// The functions of one instance.
        pub struct Exports {
            /// None for a component whose turn cannot be told of an event by name.
            pub(super) named_events: Option<wit::named_events::Guest>,
            $(pub(super) $interface: wit::$interface::Guest),+
        }

        impl Exports {
            $(pub fn $accessor(&self) -> &wit::$interface::Guest {
                &self.$interface
            })+
        }

        impl Linked {
            pub fn new(
                own: InstancePre<State>,
                link_stock: impl FnOnce() -> wasmtime::Result<InstancePre<State>>,
            ) -> wasmtime::Result<Self> {
                let exports_all = $(exports(&own, stringify!($interface)))&&+;
                let stock = (!exports_all).then(link_stock).transpose()?;
                let stock_for = |interface| stock.as_ref().filter(|_| !exports(&own, interface));
                Ok(Self {
                    // `named-events` borrows the turn's machine, so it must come from the component that serves `turn`.
                    named_events: match stock_for("turn") {
                        Some(stock) => Some(Source::Stock(wit::named_events::GuestIndices::new(stock)?)),
                        None if exports(&own, "named_events") => {
                            Some(Source::Own(wit::named_events::GuestIndices::new(&own)?))
                        }
                        None => None,
                    },
                    $($interface: match stock_for(stringify!($interface)) {
                        Some(stock) => Source::Stock(wit::$interface::GuestIndices::new(stock)?),
                        None => Source::Own(wit::$interface::GuestIndices::new(&own)?),
                    },)+
                    own,
                    stock,
                })
            }

            pub fn instantiate(&self, store: &mut Store<State>) -> wasmtime::Result<Exports> {
                let own = self.own.instantiate(&mut *store)?;
                let stock = self.stock.as_ref().map_or(Ok(own), |stock| stock.instantiate(&mut *store))?;
                let named_events = self.named_events.as_ref().map(|source| source.locate(&own, &stock));
                Ok(Exports {
                    named_events: named_events.map(|(found, instance)| found.load(&mut *store, instance)).transpose()?,
                    $($interface: {
                        let (found, instance) = self.$interface.locate(&own, &stock);
                        found.load(&mut *store, instance)?
                    }),+
                })
            }
        }
    };
}

interfaces! {
    providers => copilot_harness_providers,
    auth => copilot_harness_auth,
    byok => copilot_harness_byok,
    tools => copilot_harness_tools,
    permissions => copilot_harness_permissions,
    questions => copilot_harness_questions,
    threads => copilot_harness_threads,
    recap => copilot_harness_recap,
    transcript => copilot_harness_transcript,
    errors => copilot_harness_errors,
    turn => copilot_harness_turn,
    doctor => copilot_harness_doctor,
    provider => copilot_harness_provider,
    replies => copilot_harness_replies,
    causes => copilot_harness_causes,
    limits => copilot_harness_limits,
    recovery => copilot_harness_recovery,
    headers => copilot_harness_headers,
    results => copilot_harness_results,
    usage => copilot_harness_usage,
    staleness => copilot_harness_staleness,
    runtime_errors => copilot_harness_runtime_errors,
    failover => copilot_harness_failover,
    retries => copilot_harness_retries,
}

impl<Indices> Source<Indices> {
    fn locate<'a>(&self, own: &'a Instance, stock: &'a Instance) -> (&Indices, &'a Instance) {
        match self {
            Self::Own(indices) => (indices, own),
            Self::Stock(indices) => (indices, stock),
        }
    }
}

impl Linked {
    pub fn engine(&self) -> &wasmtime::Engine {
        self.own.engine()
    }

    /// How many components one instance is made of.
    pub fn components(&self) -> usize {
        1 + usize::from(self.stock.is_some())
    }
}
