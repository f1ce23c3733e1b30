//! The bounded pool of runtime processes. This file does the waiting, and `state` the bookkeeping.

mod state;
#[cfg(test)]
mod tests;

use std::ops::Deref;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use uuid::Uuid;

use self::state::{Entry, Grant, SKIP_QUEUE_AFTER, State, Ticket};
pub use self::state::{Purpose, Tenant};
use super::launch::Launch;
use super::process::{Process, Runtime};
use crate::config::PoolConfig;
use crate::failure::{ErrorCode, Result};
use crate::protocol::RuntimeStatus;

const QUEUE_TIMEOUT: Duration = Duration::from_secs(600);
const IDLE_PING_TIMEOUT: Duration = Duration::from_secs(15);
const BUSY_PING_TIMEOUT: Duration = Duration::from_secs(2);
const MIN_SWEEP_INTERVAL: Duration = Duration::from_millis(20);
const MAX_SWEEP_INTERVAL: Duration = Duration::from_secs(5);
/// How many of its latest threads stay attached in a process that is kept ready. Each takes about 10 MB.
const READY_THREADS: usize = 4;
/// On a subscription, this many stay for as long as a provider may cache them. The runtime rewrites a chat-completions
/// thread when it loads one, and only on BYOK can the proxy undo that.
const CACHED_THREADS: usize = 16;
const LONGEST_CACHE: Duration = Duration::from_hours(1);

pub struct Pool<P = Runtime> {
    config: PoolConfig,
    state: Mutex<State<P>>,
    /// Wakes the waiting attempts when a lease ends or the queue moves.
    changed: Notify,
}

/// An attempt's use of a process. The pool does not stop a process while it is leased.
pub struct Lease<P: Process = Runtime> {
    pool: Arc<Pool<P>>,
    process: Arc<P>,
    granted_at: Instant,
}

/// Keeps an attempt in the queue until it is dropped, so that a cancelled attempt blocks no other.
struct QueueGuard<'a, P: Process> {
    pool: &'a Pool<P>,
    ticket: Ticket,
}

impl<P: Process> Pool<P> {
    pub fn start(config: PoolConfig) -> Arc<Self> {
        let pool = Arc::new(Self { config, state: Mutex::new(State::new()), changed: Notify::new() });
        let interval = (pool.idle_ttl() / 4).clamp(MIN_SWEEP_INTERVAL, MAX_SWEEP_INTERVAL);
        tokio::spawn(Self::sweep(Arc::downgrade(&pool), interval));
        pool
    }

    /// Waits for a process and checks that it is alive, so that no prompt is sent to one that died unnoticed.
    pub async fn lease(self: &Arc<Self>, launch: &Launch, tenant: &Tenant) -> Result<Lease<P>> {
        loop {
            match self.wait_in_queue(launch, tenant).await? {
                Grant::BackOffUntil(time) => sleep_until(time).await,
                Grant::Lease { process, granted_at, is_shared } => {
                    let lease = Lease { pool: self.clone(), process, granted_at };
                    if !lease.is_connected() {
                        lease.connect().await.inspect_err(|_| lease.stop())?;
                        return Ok(lease);
                    }
                    if is_usable(&*lease.process, is_shared).await {
                        return Ok(lease);
                    }
                }
            }
        }
    }

    /// From now on, one process of this agent outlasts the idle time, unless `pool.prewarm` is off.
    pub fn keep_ready(&self, agent_id: &str) {
        if self.config.prewarm {
            self.state.lock().warmed.insert(agent_id.to_owned());
        }
    }

    pub async fn shut_down(&self) {
        let entries = std::mem::take(&mut self.state.lock().entries);
        join_all(entries.iter().map(|entry| entry.process.stopped())).await;
    }

    /// Serves attempts in order of arrival. Otherwise an agent whose turns overlap would keep its process for ever.
    async fn wait_in_queue(&self, launch: &Launch, tenant: &Tenant) -> Result<Grant<P>> {
        let queued = QueueGuard { pool: self, ticket: self.state.lock().enqueue() };
        let (ticket, limit) = (queued.ticket, self.config.max_runtimes.get());
        loop {
            let changed = self.changed.notified();
            if let Some(grant) = self.state.lock().try_grant(ticket, launch, tenant, limit)? {
                return Ok(grant);
            }
            let deadlines = [SKIP_QUEUE_AFTER, QUEUE_TIMEOUT].map(|wait| ticket.issued_at + wait);
            let Some(deadline) = deadlines.into_iter().find(|&deadline| deadline > Instant::now()) else {
                return Err(ErrorCode::LimitExceeded
                    .because(format_args!("all {limit} runtimes stayed busy for 10 minutes; raise pool.maxRuntimes")));
            };
            let _ = timeout_at(deadline, changed).await;
        }
    }

    /// Stops idle processes and detaches idle threads, for as long as the pool exists.
    async fn sweep(pool: Weak<Self>, interval: Duration) {
        loop {
            sleep(interval).await;
            let Some(pool) = pool.upgrade() else { return };
            let mut state = pool.state.lock();
            state.remove_crashed();
            let kept = state.kept_ready();
            let is_kept = |entry: &Entry<P>| kept.iter().any(|process| Arc::ptr_eq(process, &entry.process));
            let has_expired = |entry: &Entry<P>| entry.idle_since.elapsed() >= pool.idle_ttl();
            state.stop_idle(|entry| entry.tenant.purpose != Purpose::WarmUp && has_expired(entry) && !is_kept(entry));
            for entry in &state.entries {
                let mut spared = if is_kept(entry) { READY_THREADS } else { 0 };
                if is_kept(entry) && entry.auth_mode != "byok" {
                    entry.process.detach_idle_threads(usize::MAX, LONGEST_CACHE.max(pool.idle_ttl()), spared);
                    spared = CACHED_THREADS;
                }
                entry.process.detach_idle_threads(pool.config.max_threads.get(), pool.idle_ttl(), spared);
            }
        }
    }

    fn idle_ttl(&self) -> Duration {
        Duration::from_millis(self.config.idle_ttl_ms.into())
    }
}

impl Pool {
    /// The processes that have this thread attached.
    pub fn holders(&self, thread: Uuid) -> Vec<Arc<Runtime>> {
        let state = self.state.lock();
        let runtimes = state.entries.iter().map(|entry| &entry.process);
        runtimes.filter(|runtime| runtime.threads.holds(thread)).cloned().collect()
    }

    pub fn status(&self) -> Vec<RuntimeStatus> {
        let describe = |Entry { process, tenant, home, auth_mode, leases, .. }: &Entry<Runtime>| RuntimeStatus {
            pid: process.pid,
            version: process.version().map(str::to_owned),
            agent_id: tenant.agent_id.clone(),
            home: home.display().to_string(),
            auth_mode,
            profile_id: tenant.profile_id.clone(),
            rss_bytes: process.resident_bytes(),
            threads: process.threads.ids(),
            busy: leases.len(),
        };
        self.state.lock().entries.iter().filter(|entry| entry.process.is_alive()).map(describe).collect()
    }
}

/// Pings a process that has been used before. One that stays silent is stopped, unless another attempt is using it.
async fn is_usable(process: &impl Process, is_shared: bool) -> bool {
    let limit = if is_shared { BUSY_PING_TIMEOUT } else { IDLE_PING_TIMEOUT };
    match timeout(limit, process.ping()).await {
        Ok(Ok(())) => return true,
        // The answer may be queued behind the other attempt's events, which is no reason to kill that attempt.
        Err(_) if is_shared => return true,
        Ok(Err(exit)) => tracing::warn!("{exit}"),
        Err(_) => {
            let exit = process.stopped().await;
            tracing::warn!("runtime {} did not answer a ping, and {exit}", process.pid());
        }
    }
    false
}

impl<P: Process> Drop for QueueGuard<'_, P> {
    fn drop(&mut self) {
        self.pool.state.lock().dequeue(self.ticket);
        self.pool.changed.notify_waiters();
    }
}

impl<P: Process> Lease<P> {
    /// Records that a turn succeeded, which resets the back-off after crashes.
    pub fn set_healthy(&self) {
        self.pool.state.lock().record_turn(&self.process);
    }
}

impl<P: Process> Deref for Lease<P> {
    type Target = Arc<P>;

    fn deref(&self) -> &Arc<P> {
        &self.process
    }
}

impl<P: Process> Drop for Lease<P> {
    fn drop(&mut self) {
        let Self { pool, process, granted_at } = self;
        let budget = u64::from(pool.config.max_memory_mb.get()) << 20;
        let is_over_budget = process.resident_bytes().is_some_and(|bytes| bytes > budget);
        let mut state = pool.state.lock();
        if let Some(entry) = state.entry_of(process) {
            entry.release(*granted_at);
            if is_over_budget && !entry.is_retiring {
                tracing::info!("runtime {} is over pool.maxMemoryMb and is replaced", process.pid());
            }
            entry.is_retiring |= is_over_budget || process.has_missed_a_call();
            process.detach_idle_threads(pool.config.max_threads.get(), Duration::MAX, 0);
        }
        state.remove_crashed();
        state.stop_idle(|entry| entry.is_retiring || entry.tenant.purpose <= Purpose::Query);
        pool.changed.notify_waiters();
    }
}
