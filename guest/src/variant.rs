//! Lets another crate export a component that replaces some interfaces, and has the stock ones for the rest.

use std::marker::PhantomData;

use crate::types::{ErrorCode, Failure, Model, ModelOptions, RawError};
use crate::{admission, chat, doctor, provider};

/// Exports a variant. Name a type for each interface that it replaces, in the order of `wit/world.wit`:
///
/// ```ignore
/// copilot_guest::export! { chat = MyChat; provider = MyProvider; }
/// ```
#[macro_export]
macro_rules! export {
    ($(admission = $admission:ty;)? $(chat = $chat:ty;)? $(provider = $provider:ty;)? $(doctor = $doctor:ty;)?) => {
        pub type Exported = $crate::Variant<
            $crate::export!(@or_stock $($admission)?),
            $crate::export!(@or_stock $($chat)?),
            $crate::export!(@or_stock $($provider)?),
            $crate::export!(@or_stock $($doctor)?),
        >;
        #[cfg(target_family = "wasm")]
        $crate::bindings::export!(Exported with_types_in $crate::bindings);
    };
    (@or_stock) => { $crate::Stock };
    (@or_stock $own:ty) => { $own };
}

/// Joins a type for each interface into one, since only the macro for the whole world embeds the component's type.
pub struct Variant<A, C, P, D>(PhantomData<(A, C, P, D)>);

impl<A: admission::Guest, C, P, D> admission::Guest for Variant<A, C, P, D> {
    fn select_headers(configured: Vec<admission::Header>) -> admission::HeaderSelection {
        A::select_headers(configured)
    }

    fn admit(request: admission::Request) -> Result<admission::Admitted, Failure> {
        A::admit(request)
    }

    fn home(agent: admission::Agent) -> Result<String, Failure> {
        A::home(agent)
    }

    fn prompt_limit(model: Model) -> Option<u32> {
        A::prompt_limit(model)
    }

    fn classify(error: RawError, credential: String) -> Failure {
        A::classify(error, credential)
    }

    fn advise_failover(code: ErrorCode) -> admission::Failover {
        A::advise_failover(code)
    }
}

impl<A, C: chat::Guest, P, D> chat::Guest for Variant<A, C, P, D> {
    type Turn = C::Turn;

    fn forget_turn(binding: String) -> Option<String> {
        C::forget_turn(binding)
    }
}

impl<A, C, P: provider::Guest, D> provider::Guest for Variant<A, C, P, D> {
    type Call = P::Call;

    fn unmet(model: Model, options: ModelOptions) -> Vec<provider::UnmetSetting> {
        P::unmet(model, options)
    }
}

impl<A, C, P, D: doctor::Guest> doctor::Guest for Variant<A, C, P, D> {
    fn judge(observation: doctor::Observation) -> Vec<doctor::Finding> {
        D::judge(observation)
    }
}
