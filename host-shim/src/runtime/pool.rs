//! The bounded pool of runtime processes.

use std::collections::{HashMap, VecDeque};
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use uuid::Uuid;

use super::launch::{Credential, Launch};
use super::process::{Runtime, RuntimeError};
use crate::config::PoolConfig;
use crate::failure::{ErrorCode, Failure, Result};
use crate::platform;
use crate::protocol::RuntimeStatus;

const WAIT_FOR_ROOM: Duration = Duration::from_secs(600);
/// How long an attempt lets an earlier one go first while its own process is at work on a turn from before both. That
/// turn may be waiting for this attempt, as for a sub-agent.
const WAIT_BEHIND_ANOTHER: Duration = Duration::from_secs(5);
const IDLE_PING_TIMEOUT: Duration = Duration::from_secs(15);
const BUSY_PING_TIMEOUT: Duration = Duration::from_secs(2);
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(10);
/// Crashes further apart than this are not a series.
const CRASH_MEMORY: Duration = Duration::from_secs(60);

/// Who a process works for.
#[derive(Clone)]
pub struct Tenant {
    pub agent_id: String,
    pub profile_id: Option<String>,
    /// The guest's pool key. None for a warmed process, which the first attempt with the same launch takes over.
    pub key: Option<String>,
}

struct Member {
    runtime: Arc<Runtime>,
    launch: String,
    home: PathBuf,
    auth_mode: &'static str,
    tenant: Tenant,
    /// When each lease was given.
    leases: Vec<Instant>,
    idle_since: Instant,
    /// Takes no new turn, and stops after its last.
    retiring: bool,
}

#[derive(Default)]
struct State {
    members: Vec<Member>,
    /// Those who want a lease, in the order they came.
    queue: VecDeque<Arc<Instant>>,
    /// By launch: how many crashed in a row, and when the last did.
    crashes: HashMap<String, (u32, Instant)>,
}

pub struct Pool {
    config: PoolConfig,
    state: Mutex<State>,
    changed: Notify,
}

/// Keeps a process from being stopped.
pub struct Lease {
    pool: Arc<Pool>,
    runtime: Arc<Runtime>,
    given_at: Instant,
}

/// A place in the queue, given up when dropped.
struct Place<'a> {
    pool: &'a Pool,
    taken_at: Arc<Instant>,
}

enum Offer {
    Lease { lease: Lease, shared: bool },
    BackOffUntil(Instant),
}

impl Pool {
    pub fn start(config: PoolConfig) -> Arc<Self> {
        let pool = Arc::new(Self { config, state: Mutex::default(), changed: Notify::new() });
        tokio::spawn(sweep(
            Arc::downgrade(&pool),
            (pool.idle_ttl() / 4).clamp(Duration::from_millis(20), Duration::from_secs(5)),
        ));
        pool
    }

    /// A process must first show that it is alive, so that a prompt is not sent into one that died unnoticed.
    pub async fn lease(self: &Arc<Self>, launch: &Launch, tenant: &Tenant) -> Result<Lease> {
        loop {
            match self.wait_for_offer(launch, tenant).await? {
                Offer::Lease { lease, .. } if lease.version().is_none() => {
                    lease.connect().await.inspect_err(|_| lease.stop())?;
                    return Ok(lease);
                }
                Offer::Lease { lease, shared } => {
                    let patience = if shared { BUSY_PING_TIMEOUT } else { IDLE_PING_TIMEOUT };
                    match timeout(patience, lease.call::<IgnoredAny>("ping", json!({}))).await {
                        Ok(Err(RuntimeError::Exited(exit))) => tracing::warn!("{exit}"),
                        // The answer may be stuck behind another turn's events, which is no reason to kill that turn.
                        Err(_) if !shared => {
                            let exit = lease.stopped().await;
                            tracing::warn!("runtime {} did not answer a ping, and {exit}", lease.pid);
                        }
                        _ => return Ok(lease),
                    }
                }
                Offer::BackOffUntil(time) => sleep_until(time).await,
            }
        }
    }

    /// First come, first served. Otherwise an agent whose turns overlap would keep its process for ever.
    async fn wait_for_offer(self: &Arc<Self>, launch: &Launch, tenant: &Tenant) -> Result<Offer> {
        let place = Place::take(self);
        loop {
            let changed = self.changed.notified();
            if let Some(offer) = self.offer(launch, tenant, &place)? {
                return Ok(offer);
            }
            let waited = place.taken_at.elapsed();
            let Some(limit) = [WAIT_BEHIND_ANOTHER, WAIT_FOR_ROOM].into_iter().find(|&limit| limit > waited) else {
                let limit = self.config.max_runtimes;
                return Err(ErrorCode::LimitExceeded
                    .because(format_args!("all {limit} runtimes stayed busy for 10 minutes; raise pool.maxRuntimes")));
            };
            let _ = timeout_at(*place.taken_at + limit, changed).await;
        }
    }

    /// None if the caller has to wait.
    fn offer(self: &Arc<Self>, launch: &Launch, tenant: &Tenant, place: &Place<'_>) -> Result<Option<Offer>> {
        let digest = launch.digest();
        let lease = |member: &mut Member| {
            let given_at = *member.leases.push_mut(Instant::now());
            let lease = Lease { pool: self.clone(), runtime: member.runtime.clone(), given_at };
            Some(Offer::Lease { lease, shared: member.leases.len() > 1 })
        };
        let mut state = self.state.lock();
        state.bury_the_dead();
        let ahead = state.queue.front().filter(|first| !Arc::ptr_eq(first, &place.taken_at)).map(|first| **first);
        let fits =
            |member: &Member| member.tenant.key.is_none() || tenant.key.is_none() || member.tenant.key == tenant.key;
        if let Some(member) =
            state.members.iter_mut().find(|member| member.launch == digest && !member.retiring && fits(member))
        {
            let may_pass = |ahead| {
                place.taken_at.elapsed() >= WAIT_BEHIND_ANOTHER && member.leases.iter().any(|&given| given < ahead)
            };
            if !ahead.is_none_or(may_pass) {
                return Ok(None);
            }
            if tenant.key.is_some() {
                member.tenant = tenant.clone();
            }
            return Ok(lease(member));
        }
        if ahead.is_some() {
            return Ok(None);
        }
        if let Some(time) = state.next_start(&digest).filter(|&time| time > Instant::now()) {
            return Ok(Some(Offer::BackOffUntil(time)));
        }
        if state.members.len() >= self.config.max_runtimes.get() {
            let idle = state.members.iter().filter(|member| member.leases.is_empty());
            let Some(oldest) = idle.min_by_key(|member| member.idle_since).map(|member| member.runtime.id) else {
                return Ok(None);
            };
            state.dismiss(|member| member.runtime.id == oldest);
        }

        launch.home.erase_abandoned_threads();
        let runtime = Runtime::spawn(launch).map_err(|error| {
            let program = launch.program.display();
            Failure::of_exhaustion(&error).unwrap_or_else(|| {
                ErrorCode::CopilotSdkMissing.because(format_args!(
                    "cannot start {program}: {error}; run `openclaw copilot install`, or correct runtime.path"
                ))
            })
        })?;
        tracing::info!("runtime {} started for agent {:?}", runtime.pid, tenant.agent_id);
        let auth_mode = match launch.credential {
            Credential::Login => "useLoggedInUser",
            Credential::Token(_) => "gitHubToken",
            Credential::Offline => "byok",
        };
        let (home, tenant) = (launch.home.path().to_owned(), tenant.clone());
        let member = Member {
            runtime,
            launch: digest,
            home,
            auth_mode,
            tenant,
            leases: Vec::new(),
            idle_since: Instant::now(),
            retiring: false,
        };
        Ok(lease(state.members.push_mut(member)))
    }

    /// The processes that have this thread attached.
    pub fn holders(&self, thread: Uuid) -> Vec<Arc<Runtime>> {
        let state = self.state.lock();
        state
            .members
            .iter()
            .map(|member| &member.runtime)
            .filter(|runtime| runtime.threads.holds(thread))
            .cloned()
            .collect()
    }

    pub fn status(&self) -> Vec<RuntimeStatus> {
        let state = self.state.lock();
        let describe = |Member { runtime, tenant, home, auth_mode, leases, .. }: &Member| RuntimeStatus {
            pid: runtime.pid,
            version: runtime.version().map(str::to_owned),
            agent_id: tenant.agent_id.clone(),
            home: home.display().to_string(),
            auth_mode,
            profile_id: tenant.profile_id.clone(),
            rss_bytes: platform::resident_bytes(runtime.pid),
            threads: runtime.threads.ids(),
            busy: leases.len(),
        };
        state.members.iter().filter(|member| member.runtime.is_alive()).map(describe).collect()
    }

    pub async fn shut_down(&self) {
        let members = std::mem::take(&mut self.state.lock().members);
        join_all(members.iter().map(|member| member.runtime.stopped())).await;
    }

    fn idle_ttl(&self) -> Duration {
        Duration::from_millis(self.config.idle_ttl_ms.into())
    }
}

impl State {
    /// A member that is not alive was not dismissed, so it crashed.
    fn bury_the_dead(&mut self) {
        self.crashes.retain(|_, (_, last)| last.elapsed() < CRASH_MEMORY);
        for dead in self.members.extract_if(.., |member| !member.runtime.is_alive()) {
            let count = self.crashes.get(&dead.launch).map_or(0, |(count, _)| *count);
            self.crashes.insert(dead.launch, (count + 1, Instant::now()));
        }
    }

    /// One crash costs no wait. Each further one doubles it.
    fn next_start(&self, launch: &str) -> Option<Instant> {
        let &(count, last) = self.crashes.get(launch)?;
        Some(last + FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(count.checked_sub(2)?)).min(MAX_BACKOFF))
    }

    fn dismiss(&mut self, mut unwanted: impl FnMut(&Member) -> bool) {
        for member in self.members.extract_if(.., |member| member.leases.is_empty() && unwanted(member)) {
            member.runtime.stop();
        }
    }
}

async fn sweep(pool: Weak<Pool>, every: Duration) {
    loop {
        sleep(every).await;
        let Some(pool) = pool.upgrade() else { return };
        let mut state = pool.state.lock();
        state.bury_the_dead();
        state.dismiss(|member| member.tenant.key.is_some() && member.idle_since.elapsed() >= pool.idle_ttl());
        for member in &state.members {
            member.runtime.detach_idle_threads(pool.config.max_threads.get(), pool.idle_ttl());
        }
    }
}

impl<'a> Place<'a> {
    fn take(pool: &'a Pool) -> Self {
        let taken_at = Arc::new(Instant::now());
        pool.state.lock().queue.push_back(taken_at.clone());
        Self { pool, taken_at }
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.pool.state.lock().queue.retain(|other| !Arc::ptr_eq(other, &self.taken_at));
        self.pool.changed.notify_waiters();
    }
}

impl Lease {
    /// A turn got through, which ends a series of crashes.
    pub fn mark_healthy(&self) {
        let State { members, crashes, .. } = &mut *self.pool.state.lock();
        if let Some(member) = members.iter().find(|member| member.runtime.id == self.runtime.id) {
            crashes.remove(&member.launch);
        }
    }
}

impl Deref for Lease {
    type Target = Arc<Runtime>;

    fn deref(&self) -> &Arc<Runtime> {
        &self.runtime
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Self { pool, runtime, given_at } = self;
        let budget = u64::from(pool.config.max_memory_mb.get()) << 20;
        let over_budget = platform::resident_bytes(runtime.pid).is_some_and(|bytes| bytes > budget);
        let mut state = pool.state.lock();
        if let Some(member) = state.members.iter_mut().find(|member| member.runtime.id == runtime.id) {
            if let Some(ours) = member.leases.iter().position(|given| given == given_at) {
                member.leases.remove(ours);
            }
            member.idle_since = Instant::now();
            if over_budget && !std::mem::replace(&mut member.retiring, true) {
                tracing::info!("runtime {} is over pool.maxMemoryMb and is replaced", runtime.pid);
            }
            member.retiring |= runtime.has_missed_a_call();
            runtime.detach_idle_threads(pool.config.max_threads.get(), Duration::MAX);
        }
        state.bury_the_dead();
        state.dismiss(|member| member.retiring);
        pool.changed.notify_waiters();
    }
}
