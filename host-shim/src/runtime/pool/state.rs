//! The pool's bookkeeping: its processes, the attempts that wait for one, and recent crashes. Nothing here waits.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::failure::Result;
use crate::runtime::launch::{Credential, Launch};
use crate::runtime::process::Process;

/// After this wait, an attempt may skip the queue if its process is running a turn that began before the first
/// waiting attempt arrived. That turn may be waiting for this attempt, as a parent waits for its subagent.
pub const SKIP_QUEUE_AFTER: Duration = Duration::from_secs(5);
const LOGIN_MODE: &str = "useLoggedInUser";
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(10);
/// Crashes that are further apart than this do not count as consecutive.
const CRASH_WINDOW: Duration = Duration::from_secs(60);

pub struct State<P> {
    pub entries: Vec<Entry<P>>,
    /// The attempts that want a lease, in order of arrival.
    queue: VecDeque<Ticket>,
    tickets_issued: u64,
    /// Keyed by the launch's digest.
    crashes: HashMap<String, Crashes>,
    /// The agents for which a process is kept ready.
    pub warmed: HashSet<String>,
}

/// One process of the pool.
pub struct Entry<P> {
    pub process: Arc<P>,
    launch_digest: String,
    pub home: PathBuf,
    pub auth_mode: &'static str,
    pub tenant: Tenant,
    /// When each current lease was granted.
    pub leases: Vec<Instant>,
    pub idle_since: Instant,
    last_turn: Option<Instant>,
    /// A retiring process gets no new lease, and is stopped when its last one ends.
    pub is_retiring: bool,
}

/// The agent and account that a process serves.
#[derive(Clone)]
pub struct Tenant {
    pub agent_id: String,
    pub profile_id: Option<String>,
    pub purpose: Purpose,
}

/// Why a process is wanted. One purpose may take a process with the same launch over from those listed before it.
#[derive(Clone, PartialEq, PartialOrd)]
pub enum Purpose {
    /// A query that needs a new process, because an older one would repeat what it learnt as it started.
    FreshQuery,
    /// To ask about the account. The process is stopped once it has answered, so that a gateway which lists each
    /// agent's models does not fill the pool.
    Query,
    /// To wait for the first attempt, for as long as that takes.
    WarmUp,
    /// To run the attempts that have this pool key, which the guest chose.
    Attempts(String),
}

/// Identifies an attempt in the queue.
#[derive(Clone, Copy, PartialEq)]
pub struct Ticket {
    number: u64,
    pub issued_at: Instant,
}

/// What an attempt leaves the queue with.
pub enum Grant<P> {
    Lease {
        process: Arc<P>,
        granted_at: Instant,
        /// Whether another attempt is using the process too.
        is_shared: bool,
    },
    /// The launch keeps crashing, so the attempt must queue again at this time.
    BackOffUntil(Instant),
}

/// The consecutive crashes of one launch.
struct Crashes {
    count: u32,
    last: Instant,
}

impl<P: Process> State<P> {
    pub fn new() -> Self {
        Self {
            entries: Vec::new(),
            queue: VecDeque::new(),
            tickets_issued: 0,
            crashes: HashMap::new(),
            warmed: HashSet::new(),
        }
    }

    /// For each warmed agent, the process that ran its last turn.
    pub fn kept_ready(&self) -> Vec<Arc<P>> {
        let latest = |agent_id: &String| {
            let own = self.entries.iter().filter(|entry| entry.tenant.agent_id == *agent_id);
            Some(own.max_by_key(|entry| entry.last_turn)?.process.clone())
        };
        self.warmed.iter().filter_map(latest).collect()
    }

    pub fn enqueue(&mut self) -> Ticket {
        self.tickets_issued += 1;
        let ticket = Ticket { number: self.tickets_issued, issued_at: Instant::now() };
        self.queue.push_back(ticket);
        ticket
    }

    pub fn dequeue(&mut self, ticket: Ticket) {
        self.queue.retain(|&other| other != ticket);
    }

    /// Leases a matching process, or starts one if there is room. Returns None if the attempt has to wait.
    pub fn try_grant(
        &mut self,
        ticket: Ticket,
        launch: &Launch,
        tenant: &Tenant,
        max_processes: usize,
    ) -> Result<Option<Grant<P>>> {
        self.remove_crashed();
        let digest = launch.digest();
        let ahead = self.queue.front().copied().filter(|&first| first != ticket);

        if let Some(entry) = self.entries.iter_mut().find(|entry| entry.accepts(&digest, tenant)) {
            let may_skip = |first: Ticket| {
                ticket.issued_at.elapsed() >= SKIP_QUEUE_AFTER
                    && entry.leases.iter().any(|&granted_at| granted_at < first.issued_at)
            };
            return Ok(ahead.is_none_or(may_skip).then(|| entry.lease(tenant)));
        }
        if ahead.is_some() {
            return Ok(None);
        }
        if let Some(time) = self.crashes.get(&digest).and_then(Crashes::back_off_until) {
            return Ok(Some(Grant::BackOffUntil(time)));
        }
        if matches!(launch.credential, Credential::Login) {
            self.retire_earlier_logins(launch, &digest);
        }
        if self.entries.len() >= max_processes && !self.evict_least_recently_used() {
            return Ok(None);
        }
        let entry = Entry::spawn(launch, digest, tenant)?;
        Ok(Some(self.entries.push_mut(entry).lease(tenant)))
    }

    /// Returns None if the process has left the pool.
    pub fn entry_of(&mut self, process: &Arc<P>) -> Option<&mut Entry<P>> {
        self.entries.iter_mut().find(|entry| Arc::ptr_eq(&entry.process, process))
    }

    /// The pool removes each process that it stops, so a dead one that is still listed has crashed.
    pub fn remove_crashed(&mut self) {
        self.crashes.retain(|_, crashes| crashes.last.elapsed() < CRASH_WINDOW);
        for crashed in self.entries.extract_if(.., |entry| !entry.process.is_alive()) {
            let earlier = self.crashes.get(&crashed.launch_digest).map_or(0, |crashes| crashes.count);
            self.crashes.insert(crashed.launch_digest, Crashes { count: earlier + 1, last: Instant::now() });
        }
    }

    /// A process that has lived through a turn has stopped crashing.
    pub fn record_turn(&mut self, process: &Arc<P>) {
        let Some(entry) = self.entry_of(process) else { return };
        entry.last_turn = Some(Instant::now());
        let digest = entry.launch_digest.clone();
        self.crashes.remove(&digest);
    }

    /// Stops and removes the processes that have no lease and that `should_stop` selects.
    pub fn stop_idle(&mut self, should_stop: impl Fn(&Entry<P>) -> bool) {
        for entry in self.entries.extract_if(.., |entry| entry.leases.is_empty() && should_stop(entry)) {
            entry.process.stop();
        }
    }

    /// A process that is kept ready would otherwise hold a replaced login for good.
    fn retire_earlier_logins(&mut self, launch: &Launch, digest: &str) {
        for entry in self.entries.iter_mut().filter(|entry| entry.home == launch.home.path()) {
            entry.is_retiring |= entry.auth_mode == LOGIN_MODE && entry.launch_digest != digest;
        }
        self.stop_idle(|entry| entry.is_retiring);
    }

    /// Returns false if every process is leased.
    fn evict_least_recently_used(&mut self) -> bool {
        let idle = self.entries.iter().enumerate().filter(|(_, entry)| entry.leases.is_empty());
        let Some((oldest, _)) = idle.min_by_key(|(_, entry)| entry.idle_since) else { return false };
        self.entries.remove(oldest).process.stop();
        true
    }
}

impl<P: Process> Entry<P> {
    fn spawn(launch: &Launch, launch_digest: String, tenant: &Tenant) -> Result<Self> {
        let process = P::spawn(launch)?;
        tracing::info!("runtime {} started for agent {:?}", process.pid(), tenant.agent_id);
        Ok(Self {
            process,
            launch_digest,
            home: launch.home.path().to_owned(),
            auth_mode: match launch.credential {
                Credential::Login => LOGIN_MODE,
                Credential::Token(_) => "gitHubToken",
                Credential::Offline => "byok",
            },
            tenant: tenant.clone(),
            leases: Vec::new(),
            idle_since: Instant::now(),
            last_turn: None,
            is_retiring: false,
        })
    }

    fn accepts(&self, launch_digest: &str, tenant: &Tenant) -> bool {
        let is_shareable = match (&self.tenant.purpose, &tenant.purpose) {
            (Purpose::Attempts(own), Purpose::Attempts(wanted)) => own == wanted,
            (_, wanted) => *wanted != Purpose::FreshQuery,
        };
        self.launch_digest == launch_digest && is_shareable && !self.is_retiring
    }

    fn lease(&mut self, tenant: &Tenant) -> Grant<P> {
        if tenant.purpose >= self.tenant.purpose {
            self.tenant = tenant.clone();
        }
        let granted_at = *self.leases.push_mut(Instant::now());
        Grant::Lease { process: self.process.clone(), granted_at, is_shared: self.leases.len() > 1 }
    }

    pub fn release(&mut self, granted_at: Instant) {
        if let Some(index) = self.leases.iter().position(|&other| other == granted_at) {
            self.leases.remove(index);
        }
        self.idle_since = Instant::now();
    }
}

impl Crashes {
    /// Returns None if a process may start now. Waiting begins at the second crash, and each further one doubles it.
    fn back_off_until(&self) -> Option<Instant> {
        let doublings = self.count.checked_sub(2)?;
        let wait = FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(doublings)).min(MAX_BACKOFF);
        Some(self.last + wait).filter(|&time| time > Instant::now())
    }
}
