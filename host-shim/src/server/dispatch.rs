//! Routes each call to its method's handler.

use std::future::ready;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Server, bad_params, compact, external, forget, initialize, models, policy, reset, run, status, swap, usage, warm,
};
use crate::environment::Environment;
use crate::json;
use crate::protocol::method::{
    Abort, ApproveExternal, BeginExternal, ChargeExternal, CheckCall, CheckExternal, Compact, EndExternal, ForgetTurn,
    GetCoverage, GetPromptLimit, GetStatus, Initialize, ListModels, Pause, ReadQuota, ReadUsage, ReloadPolicies, Reset,
    Retain, Run, Steer, Swap, Warm,
};
use crate::protocol::{Method, Params};
use crate::rpc::{Peer, Request, RpcError};

const MAX_NESTING: usize = 100;

type Answer = BoxFuture<'static, Result<Value, RpcError>>;

pub struct Dispatcher {
    peer: Peer,
    environment: Environment,
    /// None until `initialize` has succeeded.
    pub server: Option<Arc<Server>>,
    /// What the other methods answer until then.
    not_ready: String,
}

impl Dispatcher {
    pub fn new(peer: Peer, environment: Environment) -> Self {
        Self { peer, environment, server: None, not_ready: "call initialize first".to_owned() }
    }

    /// Handlers are called in the order of arrival, and the futures that they give then run concurrently. So a handler
    /// does before it returns whatever must keep that order: an abort, for one, must not overtake its attempt.
    pub fn dispatch(&mut self, request: &Request) -> Result<Answer, RpcError> {
        if json::depth(request.raw_params()) > MAX_NESTING {
            let why = format!("params pass the nesting limit of {MAX_NESTING} levels");
            return Err(RpcError::new(RpcError::BAD_REQUEST, why));
        }
        match request.method.as_str() {
            Initialize::NAME => self.initialize(request),
            Run::NAME => self.handle::<Run, _>(request, run::start),
            Abort::NAME => self.handle::<Abort, _>(request, run::abort),
            Pause::NAME => self.handle::<Pause, _>(request, run::pause),
            Steer::NAME => self.handle::<Steer, _>(request, run::steer),
            Compact::NAME => self.handle::<Compact, _>(request, compact::start),
            Reset::NAME => self.handle::<Reset, _>(request, reset::start),
            Retain::NAME => self.handle::<Retain, _>(request, reset::retain),
            ForgetTurn::NAME => self.handle::<ForgetTurn, _>(request, forget::start),
            Warm::NAME => self.handle::<Warm, _>(request, warm::warm),
            GetPromptLimit::NAME => self.handle::<GetPromptLimit, _>(request, models::prompt_limit),
            ListModels::NAME => self.handle::<ListModels, _>(request, models::list),
            ReadUsage::NAME => self.handle::<ReadUsage, _>(request, usage::read),
            ReadQuota::NAME => self.handle::<ReadQuota, _>(request, usage::quota),
            Swap::NAME => self.handle::<Swap, _>(request, swap::swap),
            CheckCall::NAME => self.handle::<CheckCall, _>(request, policy::check),
            ReloadPolicies::NAME => self.handle::<ReloadPolicies, _>(request, policy::reload),
            GetCoverage::NAME => self.handle::<GetCoverage, _>(request, external::coverage),
            BeginExternal::NAME => self.handle::<BeginExternal, _>(request, external::begin),
            CheckExternal::NAME => self.handle::<CheckExternal, _>(request, external::check),
            ApproveExternal::NAME => self.handle::<ApproveExternal, _>(request, external::approval),
            ChargeExternal::NAME => self.handle::<ChargeExternal, _>(request, external::spent),
            EndExternal::NAME => self.handle::<EndExternal, _>(request, external::end),
            GetStatus::NAME => self.handle::<GetStatus, _>(request, status::status),
            other => Err(RpcError::new(RpcError::NO_SUCH_METHOD, format_args!("there is no method {other:?}"))),
        }
    }

    fn initialize(&mut self, request: &Request) -> Result<Answer, RpcError> {
        if self.server.is_some() {
            let why = "the shim is already initialized; start another for another config";
            return Err(RpcError::new(RpcError::BAD_REQUEST, why));
        }
        let started = request
            .params()
            .and_then(|params| initialize::initialize(self.peer.clone(), self.environment.clone(), params));
        let (server, result) =
            started.inspect_err(|error| self.not_ready = format!("initialize failed: {}", error.message))?;
        self.server = Some(Arc::new(server));
        Ok(answer::<Initialize>(ready(Ok(result))))
    }

    fn handle<M, F>(&self, request: &Request, handler: fn(Arc<Server>, M::Params) -> F) -> Result<Answer, RpcError>
    where
        M: Method<Params: Params, Result: Serialize>,
        F: Future<Output = Result<M::Result, RpcError>> + Send + 'static,
    {
        let server = self.server.clone().ok_or_else(|| RpcError::new(RpcError::NOT_INITIALIZED, &self.not_ready))?;
        Ok(answer::<M>(handler(server, M::Params::parse(request.raw_params()).map_err(bad_params)?)))
    }
}

fn answer<M: Method<Result: Serialize>>(
    result: impl Future<Output = Result<M::Result, RpcError>> + Send + 'static,
) -> Answer {
    result.map(|result| result.map(|result| json!(result))).boxed()
}
