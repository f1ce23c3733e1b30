//! The protocol's methods. The server, the calls to the host and the schema all take their types from this table.

use schemars::{Schema, SchemaGenerator};
use serde_json::Value;

use super::external::*;
use super::host_calls::*;
use super::params::NoParams;
use super::policy::*;
use super::result::*;
use super::route::*;
use super::run::*;
use super::session::*;
use super::shim::*;
use super::usage::*;

pub trait Method {
    const NAME: &str;
    type Params;
    type Result;
}

/// A method's name, and the makers of the schemas of its params and its result.
pub(super) type Signature = (&'static str, [fn(&mut SchemaGenerator) -> Schema; 2]);

/// Declares a type for each method, and the table of their signatures.
macro_rules! methods {
    ($table:ident: $($method:ident = $name:literal, $params:ty => $result:ty;)+) => {
        $(
            pub enum $method {}

            impl Method for $method {
                const NAME: &str = $name;
                type Params = $params;
                type Result = $result;
            }
        )+

        pub(super) const $table: &[Signature] =
            &[$(($name, [SchemaGenerator::subschema_for::<$params>, SchemaGenerator::subschema_for::<$result>])),+];
    };
}

methods! { CALLS_FROM_HOST:
    Initialize = "initialize", InitializeParams => InitializeResult;
    Run = "attempt/run", RunParams => RunResult;
    Abort = "attempt/abort", AbortParams => AbortResult;
    Pause = "attempt/pause", PauseParams => AbortResult;
    Steer = "attempt/steer", SteerParams => SteerResult;
    Admit = "attempt/admit", SteerParams => SteerResult;
    Compact = "session/compact", CompactParams => CompactResult;
    Reset = "session/reset", ResetParams => ResetResult;
    Retain = "session/retain", RetainParams => RetainResult;
    ForgetTurn = "session/forgetTurn", ResetParams => ForgetResult;
    Warm = "runtime/warm", Route => WarmResult;
    ReadAccount = "account/read", Route => Account;
    ListModels = "models/list", Route => ModelList;
    GetPromptLimit = "models/promptLimit", ModelChoice => PromptLimit;
    ReadUsage = "usage/read", UsageParams => UsageReport;
    ReadQuota = "quota/read", Route => QuotaList;
    Swap = "component/swap", SwapParams => Swapped;
    ChooseModel = "policy/choose", ChooseParams => Chosen;
    CheckCall = "policy/check", CheckParams => CheckResult;
    ReportResult = "policy/result", ResultParams => CheckResult;
    UpdateTaint = "policy/taint", TaintParams => Tainted;
    TopUp = "policy/topUp", TopUpParams => Caps;
    DescribeCaps = "policy/describe", DescribeParams => Caps;
    ReadAudit = "policy/log", AuditQuery => AuditRecords;
    ReloadPolicies = "policy/reload", NoParams => PolicyList;
    GetCoverage = "policy/coverage", CoverageParams => Coverage;
    BeginExternal = "external/begin", BeginParams => Begun;
    AdmitExternal = "external/admit", ExternalSteering => ExternalState;
    CheckExternal = "external/check", ExternalCheck => ExternalRuling;
    ApproveExternal = "external/approval", ExternalApproval => ExternalState;
    ChargeExternal = "external/spent", ExternalSpent => ExternalState;
    EndExternal = "external/end", EndParams => ExternalState;
    GetStatus = "status", NoParams => Status;
}

methods! { CALLS_FROM_SHIM:
    CallTool = "tool/call", ToolCall => ToolOutput;
    AskQuestion = "question/ask", Question => Answer;
    AskApproval = "approval/ask", ApprovalRequest => Approval;
    AppendTranscript = "transcript/append", TranscriptAppend => Value;
    ReadHistory = "history/read", HistoryRequest => History;
    FindFallback = "fallback/find", FallbackRequest => Fallback;
    CallHook = "hook/call", HookCall => HookOutput;
}

methods! { NOTIFICATIONS:
    AttemptEvent = "attempt/event", EventParams => ();
}
