//! Routes each call to its method's handler.

use std::future::ready;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::{Value, json};

use super::state::{self, Server};
use super::{account, chats, external, policy, run, status, warm};
use crate::environment::Environment;
use crate::json;
use crate::protocol::{Method, Params, method};
use crate::rpc::{Peer, Reply, Request, RpcError, bad_params};

const MAX_NESTING: usize = 100;

type Answer = BoxFuture<'static, Reply<Value>>;

pub struct Dispatcher {
    peer: Peer,
    environment: Environment,
    /// Until `initialize` has succeeded, what the other methods answer.
    pub server: Result<Arc<Server>, String>,
}

impl Dispatcher {
    pub fn new(peer: Peer, environment: Environment) -> Self {
        Self { peer, environment, server: Err("call initialize first".to_owned()) }
    }

    /// Handlers are called in the order of arrival, and the futures that they give then run concurrently. So a handler
    /// does before it returns whatever must keep that order: an abort, for one, must not overtake its attempt.
    pub fn dispatch(&mut self, request: &Request) -> Reply<Answer> {
        if json::depth(request.raw_params()) > MAX_NESTING {
            let why = format!("params pass the nesting limit of {MAX_NESTING} levels");
            return Err(RpcError::new(RpcError::BAD_REQUEST, why));
        }
        match request.method.as_str() {
            method::Initialize::NAME => self.initialize(request),
            method::Run::NAME => self.handle::<method::Run, _>(request, run::start),
            method::Abort::NAME => self.handle::<method::Abort, _>(request, run::abort),
            method::Pause::NAME => self.handle::<method::Pause, _>(request, run::pause),
            method::Steer::NAME => self.handle::<method::Steer, _>(request, run::steer),
            method::Admit::NAME => self.handle::<method::Admit, _>(request, run::admit),
            method::Compact::NAME => self.handle::<method::Compact, _>(request, chats::compact),
            method::Reset::NAME => self.handle::<method::Reset, _>(request, chats::reset),
            method::Retain::NAME => self.handle::<method::Retain, _>(request, chats::retain),
            method::ForgetTurn::NAME => self.handle::<method::ForgetTurn, _>(request, chats::forget_turn),
            method::Warm::NAME => self.handle::<method::Warm, _>(request, warm::warm),
            method::GetPromptLimit::NAME => self.handle::<method::GetPromptLimit, _>(request, account::prompt_limit),
            method::ReadAccount::NAME => self.handle::<method::ReadAccount, _>(request, account::read),
            method::ListModels::NAME => self.handle::<method::ListModels, _>(request, account::models),
            method::ReadUsage::NAME => self.handle::<method::ReadUsage, _>(request, account::usage),
            method::ReadQuota::NAME => self.handle::<method::ReadQuota, _>(request, account::quota),
            method::Swap::NAME => self.handle::<method::Swap, _>(request, status::swap),
            method::ChooseModel::NAME => self.handle::<method::ChooseModel, _>(request, policy::choose),
            method::CheckCall::NAME => self.handle::<method::CheckCall, _>(request, policy::check_call),
            method::ReportResult::NAME => self.handle::<method::ReportResult, _>(request, policy::report_result),
            method::UpdateTaint::NAME => self.handle::<method::UpdateTaint, _>(request, policy::update_taint),
            method::TopUp::NAME => self.handle::<method::TopUp, _>(request, policy::top_up),
            method::DescribeCaps::NAME => self.handle::<method::DescribeCaps, _>(request, policy::describe),
            method::ReadAudit::NAME => self.handle::<method::ReadAudit, _>(request, policy::log),
            method::ReloadPolicies::NAME => self.handle::<method::ReloadPolicies, _>(request, status::reload_policies),
            method::GetCoverage::NAME => self.handle::<method::GetCoverage, _>(request, external::coverage),
            method::BeginExternal::NAME => self.handle::<method::BeginExternal, _>(request, external::begin),
            method::AdmitExternal::NAME => self.handle::<method::AdmitExternal, _>(request, external::admit),
            method::CheckExternal::NAME => self.handle::<method::CheckExternal, _>(request, external::check),
            method::ApproveExternal::NAME => self.handle::<method::ApproveExternal, _>(request, external::approval),
            method::ChargeExternal::NAME => self.handle::<method::ChargeExternal, _>(request, external::spent),
            method::EndExternal::NAME => self.handle::<method::EndExternal, _>(request, external::end),
            method::GetStatus::NAME => self.handle::<method::GetStatus, _>(request, status::status),
            other => Err(RpcError::new(RpcError::NO_SUCH_METHOD, format_args!("there is no method {other:?}"))),
        }
    }

    fn initialize(&mut self, request: &Request) -> Reply<Answer> {
        if self.server.is_ok() {
            let why = "the shim is already initialized; start another for another config";
            return Err(RpcError::new(RpcError::BAD_REQUEST, why));
        }
        let started =
            request.params().and_then(|params| state::initialize(self.peer.clone(), self.environment.clone(), params));
        let (server, result) =
            started.inspect_err(|error| self.server = Err(format!("initialize failed: {}", error.message)))?;
        self.server = Ok(Arc::new(server));
        Ok(answer(ready(Ok(result))))
    }

    fn handle<M, F>(&self, request: &Request, handler: fn(Arc<Server>, M::Params) -> F) -> Reply<Answer>
    where
        M: Method<Params: Params, Result: Serialize>,
        F: Future<Output = Reply<M::Result>> + Send + 'static,
    {
        let server = self.server.clone().map_err(|why| RpcError::new(RpcError::NOT_INITIALIZED, why))?;
        Ok(answer(handler(server, M::Params::parse(request.raw_params()).map_err(bad_params)?)))
    }
}

fn answer(result: impl Future<Output = Reply<impl Serialize>> + Send + 'static) -> Answer {
    result.map(|result| result.map(|result| json!(result))).boxed()
}
