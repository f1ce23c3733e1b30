//! One runtime process, from its start to the reason for its end.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdout};
use tokio::sync::{OnceCell, SetOnce};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::attached::Threads;
use super::catalog::Catalog;
use super::error::{Exit, PROTOCOL_VERSION, RuntimeError};
use super::events;
use super::launch::Launch;
use super::router::{Listener, Router};
use crate::config::ContextTier;
use crate::failure::{ErrorCode, Result};
use crate::platform::{self, ProcessGroup};
use crate::rpc::framing::ContentLength;
use crate::rpc::{self, CallError, Inbox, Peer};
use crate::secrets::Redactor;

const MAX_MESSAGE_BYTES: usize = 256 << 20;
/// Long enough for the full binary to unpack itself, and for GitHub to answer a slow sign-in.
const CALL_TIMEOUT: Duration = Duration::from_secs(90);
const EXIT_GRACE: Duration = Duration::from_millis(1500);
const STDERR_LINES: usize = 10;
const STDERR_LINE_BYTES: u64 = 2_000;

/// What the pool needs from a process. The trait lets tests run the pool on a paused clock, with no real processes.
pub trait Process: Send + Sync + 'static {
    fn spawn(launch: &Launch) -> Result<Arc<Self>>;
    fn pid(&self) -> u32;
    fn is_alive(&self) -> bool;
    /// Whether the handshake has succeeded.
    fn is_connected(&self) -> bool;
    fn has_missed_a_call(&self) -> bool;
    fn resident_bytes(&self) -> Option<u64>;
    fn detach_idle_threads(self: &Arc<Self>, limit: usize, idle_ttl: Duration, spared: usize);
    fn stop(&self);

    async fn connect(&self) -> Result<()>;
    /// Fails only if the process has exited, because even an error reply shows that it is alive.
    async fn ping(&self) -> Result<(), Exit>;
    /// Stops the process if it still runs, and says how it ended.
    async fn stopped(&self) -> Exit;
}

pub struct Runtime {
    /// Unlike the pid, this is never reused.
    pub id: Uuid,
    pub pid: u32,
    pub peer: Peer,
    pub threads: Threads,
    program: PathBuf,
    router: Arc<Router>,
    version: OnceCell<Result<String, RuntimeError>>,
    catalog: OnceCell<Arc<Catalog>>,
    missed_a_call: AtomicBool,
    stop: CancellationToken,
    exit: SetOnce<Exit>,
}

impl Runtime {
    pub fn start(launch: &Launch) -> io::Result<Arc<Self>> {
        let group = ProcessGroup::new()?;
        let mut command = launch.command();
        command.args(launch.server_arguments()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = group.spawn(&mut command)?;
        let (Some(pid), Some(stdin), Some(stdout), Some(stderr)) =
            (child.id(), child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("a new child has an id and the pipes that were asked for")
        };
        let (peer, inbox) = rpc::connect(stdout, stdin, ContentLength::new(MAX_MESSAGE_BYTES, events::is_echo));
        let runtime = Arc::new(Self {
            id: Uuid::new_v4(),
            pid,
            peer,
            threads: Threads::default(),
            program: launch.program.clone(),
            router: Router::new(),
            version: OnceCell::new(),
            catalog: OnceCell::new(),
            missed_a_call: AtomicBool::new(false),
            stop: CancellationToken::new(),
            exit: SetOnce::new(),
        });
        tokio::spawn(runtime.clone().supervise(child, group, inbox, stderr, launch.redactor()));
        Ok(runtime)
    }

    /// The runtime's own version. The first caller makes the handshake, and later callers share its outcome.
    pub async fn handshake(&self) -> Result<&str, RuntimeError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Hello {
            protocol_version: Option<u32>,
            version: Option<String>,
        }
        let handshake = async || {
            let hello: Hello = match self.call("connect", json!({})).await {
                // An older runtime has no `connect`. Its `ping` gives the protocol version, which the error should name.
                Err(RuntimeError::Refused(_)) => self.call("ping", json!({})).await?,
                answer => answer?,
            };
            if hello.protocol_version == Some(PROTOCOL_VERSION) {
                return Ok(hello.version.unwrap_or_default());
            }
            let theirs = hello.protocol_version.map_or_else(|| "(none)".to_owned(), |version| version.to_string());
            Err(RuntimeError::Incompatible { path: self.program.clone(), theirs })
        };
        self.version.get_or_init(handshake).await.as_deref().map_err(Clone::clone)
    }

    /// None until the handshake has succeeded.
    pub fn version(&self) -> Option<&str> {
        self.version.get()?.as_deref().ok()
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        method: &'static str,
        params: impl Serialize,
    ) -> Result<T, RuntimeError> {
        self.call_within(CALL_TIMEOUT, method, params).await
    }

    pub async fn call_within<T: DeserializeOwned>(
        &self,
        limit: Duration,
        method: &'static str,
        params: impl Serialize,
    ) -> Result<T, RuntimeError> {
        match timeout(limit, self.peer.call(method, params)).await.unwrap_or(Err(CallError::TimedOut)) {
            Ok(answer) => Ok(answer),
            Err(CallError::Refused(error)) => Err(RuntimeError::Refused(error)),
            Err(CallError::Unexpected(why)) => Err(RuntimeError::Malformed(method, why)),
            Err(CallError::Closed) => Err(RuntimeError::Exited(self.stopped().await)),
            Err(CallError::TimedOut) => {
                self.missed_a_call.store(true, Ordering::Relaxed);
                Err(RuntimeError::TimedOut(method))
            }
        }
    }

    /// The runtime keeps its own copy for as long as it runs, so it is asked once.
    pub async fn catalog(&self, tier: ContextTier) -> Result<Arc<Catalog>, RuntimeError> {
        let list = async || Ok(Arc::new(Catalog::new(self.call("models.list", json!({})).await?, tier)));
        self.catalog.get_or_try_init(list).await.cloned()
    }

    pub fn listen(&self, thread: Uuid) -> Listener {
        self.router.listen(thread)
    }

    async fn supervise(
        self: Arc<Self>,
        mut child: Child,
        group: ProcessGroup,
        mut inbox: Inbox<ChildStdout, ContentLength>,
        stderr: ChildStderr,
        redactor: Redactor,
    ) {
        let last_lines = Mutex::new(VecDeque::new());
        let output = async {
            while let Some(incoming) = inbox.next().await {
                match incoming {
                    Ok(request) => self.router.route(request, &self.peer).await,
                    Err(malformed) => tracing::warn!("the runtime sent something unreadable: {}", malformed.error),
                }
            }
            self.stop();
        };
        let pipes = async {
            tokio::join!(output, keep_last_lines(stderr, &redactor, &last_lines));
        };
        let life = async {
            if self.stop.run_until_cancelled(child.wait()).await.is_none() {
                // Closing its input asks the runtime to exit.
                let _ = timeout(EXIT_GRACE, async { tokio::join!(self.peer.close(), child.wait()) }).await;
            }
            self.stop();
            let status = child.try_wait().ok().flatten();
            drop(group);
            let _ = child.kill().await;
            status
        };
        let status = {
            let (mut pipes, mut life) = (std::pin::pin!(pipes), std::pin::pin!(life));
            tokio::select! {
                () = &mut pipes => life.await,
                // A grandchild that left the group may hold the pipes open for ever.
                status = &mut life => (timeout(EXIT_GRACE, pipes).await, status).1,
            }
        };
        let _ = self.exit.set(Exit { status, stderr: last_lines.into_inner().into() });
        self.router.close();
    }
}

impl Process for Runtime {
    fn spawn(launch: &Launch) -> Result<Arc<Self>> {
        launch.home.erase_abandoned_threads();
        Self::start(launch).map_err(|error| {
            let program = launch.program.display();
            let why =
                format!("cannot start {program}: {error}; run `openclaw copilot install`, or correct runtime.path");
            ErrorCode::CopilotSdkMissing.because(why).unless_exhausted(&error)
        })
    }

    fn pid(&self) -> u32 {
        self.pid
    }

    fn is_alive(&self) -> bool {
        !self.stop.is_cancelled()
    }

    fn is_connected(&self) -> bool {
        self.version().is_some()
    }

    fn has_missed_a_call(&self) -> bool {
        self.missed_a_call.load(Ordering::Relaxed)
    }

    fn resident_bytes(&self) -> Option<u64> {
        platform::resident_bytes(self.pid)
    }

    fn detach_idle_threads(self: &Arc<Self>, limit: usize, idle_ttl: Duration, spared: usize) {
        Runtime::detach_idle_threads(self, limit, idle_ttl, spared);
    }

    fn stop(&self) {
        self.stop.cancel();
    }

    async fn connect(&self) -> Result<()> {
        Ok(self.handshake().await.map(drop)?)
    }

    async fn ping(&self) -> Result<(), Exit> {
        match self.call::<IgnoredAny>("ping", json!({})).await {
            Err(RuntimeError::Exited(exit)) => Err(exit),
            _ => Ok(()),
        }
    }

    async fn stopped(&self) -> Exit {
        self.stop();
        self.exit.wait().await.clone()
    }
}

async fn keep_last_lines(stderr: ChildStderr, redactor: &Redactor, kept: &Mutex<VecDeque<String>>) {
    let (mut stderr, mut bytes) = (BufReader::new(stderr), Vec::new());
    let mut overlong = false;
    while (&mut stderr).take(STDERR_LINE_BYTES).read_until(b'\n', &mut bytes).await.is_ok_and(|read| read > 0) {
        let cut = bytes.len() as u64 == STDERR_LINE_BYTES && !bytes.ends_with(b"\n");
        if !std::mem::replace(&mut overlong, cut) {
            let text = String::from_utf8_lossy(&bytes);
            // The cut may have split a secret, and the redactor would not recognise half of one.
            let text = if cut { text.trim_end_matches(|c: char| !c.is_whitespace()) } else { &text };
            let line = redactor.redact(text.trim_end());
            tracing::debug!("runtime: {line}");
            let mut kept = kept.lock();
            if kept.len() == STDERR_LINES {
                kept.pop_front();
            }
            kept.push_back(line);
        }
        bytes.clear();
    }
}
