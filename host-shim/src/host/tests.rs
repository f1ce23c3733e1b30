//! The limits on waiting for the host, on a paused clock.

use std::time::Duration;

use futures_util::FutureExt;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::io::{DuplexStream, Empty, duplex, empty, sink};
use tokio::time::{Instant, timeout};

use super::Host;
use crate::protocol::{MAX_LINE_BYTES, ToolCall, TranscriptAppend};
use crate::rpc::framing::Lines;
use crate::rpc::{self, CallError, Inbox};

/// A host that gets every call and answers none.
pub struct SilentHost {
    pub host: Host,
    received: Inbox<DuplexStream, Lines>,
    /// Calls fail at once when this is dropped.
    _answers: Inbox<Empty, Lines>,
}

impl SilentHost {
    pub fn new() -> Self {
        let (ours, theirs) = duplex(1 << 16);
        let (peer, _answers) = rpc::connect(empty(), ours, Lines::new(MAX_LINE_BYTES));
        let (_, received) = rpc::connect(theirs, sink(), Lines::new(MAX_LINE_BYTES));
        Self { host: Host::new(peer, "run".to_owned()), received, _answers }
    }

    /// The methods that have been called so far.
    pub fn calls(&mut self) -> Vec<String> {
        std::iter::from_fn(|| self.received.next().now_or_never()?).map(|call| call.unwrap().method).collect()
    }
}

async fn seconds_until_timeout<T>(call: impl Future<Output = Result<T, CallError>>) -> u64 {
    let start = Instant::now();
    assert!(matches!(call.await, Err(CallError::TimedOut)));
    start.elapsed().as_secs()
}

#[tokio::test(start_paused = true)]
async fn the_host_has_twenty_seconds_for_the_transcript_and_two_minutes_for_a_hook() {
    let mut silent = SilentHost::new();
    let write = TranscriptAppend { session_id: "chat".to_owned(), target: None, run_id: None, entries: Vec::new() };

    assert_eq!(seconds_until_timeout(silent.host.read_history()).await, 20);
    assert_eq!(seconds_until_timeout(silent.host.append_transcript(write)).await, 20);
    assert_eq!(seconds_until_timeout(silent.host.call_hook("agentStop".to_owned(), Value::Null)).await, 120);
    assert_eq!(silent.calls(), ["history/read", "transcript/append", "hook/call"]);
}

#[tokio::test(start_paused = true)]
async fn a_tool_may_take_all_day() {
    let mut silent = SilentHost::new();
    let [run_id, call_id, name] = ["run", "call", "exec"].map(str::to_owned);
    let call = silent.host.call_tool(ToolCall { run_id, call_id, name, args: RawValue::NULL.to_owned() });

    assert!(timeout(Duration::from_hours(24), call).await.is_err());
    assert_eq!(silent.calls(), ["tool/call"]);
}
