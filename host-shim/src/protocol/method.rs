//! The protocol's methods. The server, the calls to the host and the schema all take their types from this table.

use serde_json::Value;

use super::schema::Builder;
use super::*;

pub trait Method {
    const NAME: &str;
    type Params;
    type Result;
}

/// Declares a type for each method, and `$describe`, which adds them all to the schema through `Builder::$add`.
macro_rules! methods {
    ($describe:ident, $add:ident: $($method:ident = $name:literal, $params:ty => $result:ty;)+) => {
        $(
            pub enum $method {}

            impl Method for $method {
                const NAME: &str = $name;
                type Params = $params;
                type Result = $result;
            }
        )+

        pub(super) fn $describe(schema: &mut Builder) {
            $(schema.$add::<$method>();)+
        }
    };
}

methods! { describe_calls_from_host, call_from_host:
    Initialize = "initialize", InitializeParams => InitializeResult;
    Run = "attempt/run", RunParams => RunResult;
    Abort = "attempt/abort", AbortParams => AbortResult;
    Pause = "attempt/pause", PauseParams => AbortResult;
    Steer = "attempt/steer", SteerParams => SteerResult;
    Compact = "session/compact", CompactParams => CompactResult;
    Reset = "session/reset", ResetParams => ResetResult;
    Retain = "session/retain", RetainParams => RetainResult;
    ForgetTurn = "session/forgetTurn", ResetParams => ForgetResult;
    Warm = "runtime/warm", WarmParams => WarmResult;
    ListModels = "models/list", ListModelsParams => ModelList;
    GetPromptLimit = "models/promptLimit", ModelChoice => PromptLimit;
    ReadUsage = "usage/read", UsageParams => UsageReport;
    ReadQuota = "quota/read", QuotaParams => QuotaList;
    Swap = "component/swap", SwapParams => Swapped;
    CheckCall = "policy/check", CheckParams => CheckResult;
    ReloadPolicies = "policy/reload", NoParams => PolicyList;
    GetCoverage = "policy/coverage", CoverageParams => Coverage;
    BeginExternal = "external/begin", BeginParams => Begun;
    CheckExternal = "external/check", ExternalCheck => ExternalRuling;
    ApproveExternal = "external/approval", ExternalApproval => ExternalState;
    ChargeExternal = "external/spent", ExternalSpent => ExternalState;
    EndExternal = "external/end", EndParams => ExternalState;
    GetStatus = "status", NoParams => Status;
}

methods! { describe_calls_from_shim, call_from_shim:
    CallTool = "tool/call", ToolCall => ToolOutput;
    AskQuestion = "question/ask", Question => Answer;
    AskApproval = "approval/ask", ApprovalRequest => Approval;
    AppendTranscript = "transcript/append", TranscriptAppend => Value;
    ReadHistory = "history/read", HistoryRequest => History;
    FindFallback = "fallback/find", FallbackRequest => Fallback;
    CallHook = "hook/call", HookCall => HookOutput;
}

methods! { describe_notifications, notification:
    AttemptEvent = "attempt/event", EventParams => ();
}
