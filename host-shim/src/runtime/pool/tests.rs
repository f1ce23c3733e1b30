//! The pool on a paused clock, with fake processes. Durations are written out, so that a change to a limit fails here.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use super::{Process, Purpose, Tenant};
use crate::config::{Config, PoolConfig};
use crate::environment::Environment;
use crate::failure::{ErrorCode, Result};
use crate::runtime::error::Exit;
use crate::runtime::launch::{Credential, Launch};
use crate::store::Home;

type Pool = Arc<super::Pool<FakeProcess>>;
type Lease = super::Lease<FakeProcess>;

/// The resolution of tokio's timers.
const TICK: Duration = Duration::from_millis(1);
const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);
/// This agent's process cannot be started.
const MISSING: &str = "missing";
/// This agent's process fails its handshake.
const BROKEN: &str = "broken";

struct FakeProcess(Mutex<Condition>);

#[derive(Default)]
struct Condition {
    is_broken: bool,
    is_connected: bool,
    is_stopped: bool,
    dies_on_ping: bool,
    ping_delay: Duration,
    has_missed_a_call: bool,
    resident_bytes: u64,
    /// The arguments of the last call of `detach_idle_threads`.
    thread_limits: Option<(usize, Duration)>,
}

impl Process for FakeProcess {
    fn spawn(launch: &Launch) -> Result<Arc<Self>> {
        if launch.program.ends_with(MISSING) {
            return Err(ErrorCode::CopilotSdkMissing.because("no such program"));
        }
        let condition = Condition { is_broken: launch.program.ends_with(BROKEN), ..Condition::default() };
        Ok(Arc::new(Self(Mutex::new(condition))))
    }

    fn pid(&self) -> u32 {
        0
    }

    fn is_alive(&self) -> bool {
        !self.0.lock().is_stopped
    }

    fn is_connected(&self) -> bool {
        self.0.lock().is_connected
    }

    fn has_missed_a_call(&self) -> bool {
        self.0.lock().has_missed_a_call
    }

    fn resident_bytes(&self) -> Option<u64> {
        Some(self.0.lock().resident_bytes)
    }

    fn detach_idle_threads(self: &Arc<Self>, limit: usize, idle_ttl: Duration, _: usize) {
        self.0.lock().thread_limits = Some((limit, idle_ttl));
    }

    fn stop(&self) {
        self.0.lock().is_stopped = true;
    }

    async fn connect(&self) -> Result<()> {
        let mut condition = self.0.lock();
        condition.is_connected = !condition.is_broken;
        if condition.is_connected { Ok(()) } else { Err(ErrorCode::RuntimeIncompatible.because("wrong protocol")) }
    }

    async fn ping(&self) -> Result<(), Exit> {
        let Condition { ping_delay, dies_on_ping, .. } = *self.0.lock();
        sleep(ping_delay).await;
        if dies_on_ping { Err(self.stopped().await) } else { Ok(()) }
    }

    async fn stopped(&self) -> Exit {
        self.stop();
        Exit { status: None, stderr: Vec::new() }
    }
}

fn pool_of(max_runtimes: usize) -> Pool {
    super::Pool::start(PoolConfig { max_runtimes: max_runtimes.try_into().unwrap(), ..PoolConfig::default() })
}

/// Each agent has a launch of its own.
async fn lease_for(pool: &Pool, agent: &str, purpose: Purpose) -> Result<Lease> {
    let (home, config) = (Home::new("unused".into()), Config::default());
    let launch = Launch::new(agent.into(), home, Credential::Offline, &config, &Environment::default());
    pool.lease(&launch, &Tenant { agent_id: agent.to_owned(), profile_id: None, purpose }).await
}

async fn try_lease(pool: &Pool, agent: &str) -> Result<Lease> {
    lease_for(pool, agent, Purpose::Attempts("key".into())).await
}

async fn lease(pool: &Pool, agent: &str) -> Lease {
    try_lease(pool, agent).await.unwrap()
}

/// Takes a lease and ends it. Returns the process that served it.
async fn run_turn(pool: &Pool, agent: &str) -> Arc<FakeProcess> {
    Arc::clone(&*lease(pool, agent).await)
}

/// Starts an attempt in the background. It has been in the queue for one tick when this returns.
async fn enqueue(pool: &Pool, agent: &'static str) -> JoinHandle<Result<Lease>> {
    sleep(TICK).await;
    let pool = pool.clone();
    let attempt = tokio::spawn(async move { try_lease(&pool, agent).await });
    sleep(TICK).await;
    attempt
}

/// Returns the future's output and how long it took.
async fn timed<T>(future: impl Future<Output = T>) -> (T, Duration) {
    let started = Instant::now();
    (future.await, started.elapsed())
}

/// Starts and crashes a process `count` times. Returns the wait before each start, in milliseconds.
async fn crash(pool: &Pool, agent: &str, count: usize) -> Vec<u128> {
    let mut waits = Vec::new();
    for _ in 0..count {
        let (lease, wait) = timed(lease(pool, agent)).await;
        lease.stop();
        waits.push(wait.as_millis());
    }
    waits
}

#[tokio::test(start_paused = true)]
async fn attempts_share_a_process_only_if_their_launch_and_key_agree() {
    let pool = pool_of(8);
    let first = lease(&pool, "a").await;
    for (agent, key, is_shared) in [("a", "key", true), ("a", "other", false), ("b", "key", false)] {
        let next = lease_for(&pool, agent, Purpose::Attempts(key.into())).await.unwrap();
        assert_eq!(Arc::ptr_eq(&first, &next), is_shared, "{agent} with {key}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_full_pool_serves_attempts_in_order_of_arrival() {
    let pool = pool_of(1);
    let mut running = lease(&pool, "a").await;
    // The second of these could share the running process at once, which would starve the others.
    let mut waiting = vec![enqueue(&pool, "b").await, enqueue(&pool, "a").await, enqueue(&pool, "c").await];
    while !waiting.is_empty() {
        assert!(!waiting.iter().any(JoinHandle::is_finished));
        drop(running);
        sleep(10 * TICK).await;
        assert!(waiting[0].is_finished());
        running = waiting.remove(0).await.unwrap().unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_attempt_leaves_the_queue() {
    let pool = pool_of(1);
    let _running = lease(&pool, "a").await;
    let (cancelled, behind) = (enqueue(&pool, "b").await, enqueue(&pool, "a").await);
    cancelled.abort();
    sleep(10 * TICK).await;
    assert!(behind.is_finished());
}

#[tokio::test(start_paused = true)]
async fn after_five_seconds_an_attempt_skips_the_queue_to_join_an_older_turn() {
    let pool = pool_of(1);
    let parent = lease(&pool, "a").await;
    let ahead = enqueue(&pool, "b").await;
    let (subagent, wait) = timed(lease(&pool, "a")).await;
    assert_eq!(wait, 5 * SECOND);
    assert!(Arc::ptr_eq(&parent, &subagent) && !ahead.is_finished());
}

#[tokio::test(start_paused = true)]
async fn no_attempt_skips_the_queue_to_join_a_turn_that_skipped_it() {
    let pool = pool_of(1);
    let oldest = lease(&pool, "a").await;
    let ahead = enqueue(&pool, "b").await;
    let skipped = lease(&pool, "a").await;
    drop(oldest);
    let behind = enqueue(&pool, "a").await;
    sleep(MINUTE).await;
    assert!(!behind.is_finished());

    drop(skipped);
    let _served_first = ahead.await.unwrap().unwrap();
    assert!(!behind.is_finished());
}

#[tokio::test(start_paused = true)]
async fn an_attempt_waits_ten_minutes_for_room_and_no_longer() {
    let pool = pool_of(1);
    let running = lease(&pool, "a").await;
    let waiting = enqueue(&pool, "b").await;
    sleep(10 * MINUTE - 2 * TICK).await;
    drop(running);
    let _running = waiting.await.unwrap().unwrap();

    let (refused, wait) = timed(try_lease(&pool, "c")).await;
    let expected =
        ErrorCode::LimitExceeded.because("all 1 runtimes stayed busy for 10 minutes; raise pool.maxRuntimes");
    assert_eq!((refused.err(), wait), (Some(expected), 10 * MINUTE));
}

#[tokio::test(start_paused = true)]
async fn only_a_full_pool_evicts_and_it_picks_the_idle_process_used_longest_ago() {
    let pool = pool_of(3);
    let busy = lease(&pool, "busy").await;
    let (a, b) = (run_turn(&pool, "a").await, run_turn(&pool, "b").await);
    sleep(TICK).await;
    run_turn(&pool, "a").await;
    assert_eq!([busy.is_alive(), a.is_alive(), b.is_alive()], [true, true, true]);

    run_turn(&pool, "c").await;
    assert_eq!([busy.is_alive(), a.is_alive(), b.is_alive()], [true, true, false]);
}

#[tokio::test(start_paused = true)]
async fn a_process_is_stopped_five_minutes_after_its_last_turn_and_never_during_one() {
    let pool = pool_of(1);
    let running = lease(&pool, "a").await;
    let process = Arc::clone(&running);
    sleep(60 * MINUTE).await;
    drop(running);
    sleep(5 * MINUTE - TICK).await;
    assert!(process.is_alive());
    sleep(2 * TICK).await;
    assert!(!process.is_alive());
}

#[tokio::test(start_paused = true)]
async fn a_prewarmed_process_expires_only_after_an_attempt_has_taken_it_over() {
    let pool = pool_of(1);
    let prewarmed = Arc::clone(&lease_for(&pool, "a", Purpose::WarmUp).await.unwrap());
    sleep(60 * MINUTE).await;
    assert!(Arc::ptr_eq(&prewarmed, &run_turn(&pool, "a").await));
    sleep(6 * MINUTE).await;
    assert!(!prewarmed.is_alive());
}

#[tokio::test(start_paused = true)]
async fn a_process_outlives_a_query_only_if_it_has_another_purpose() {
    let pool = pool_of(1);
    let query = async |agent| lease_for(&pool, agent, Purpose::Query).await.unwrap();
    let alone = Arc::clone(&*query("alone").await);
    assert!(!alone.is_alive());

    for (agent, purpose) in [("warmed", Purpose::WarmUp), ("busy", Purpose::Attempts("key".into()))] {
        let started = query(agent).await;
        let process = Arc::clone(&lease_for(&pool, agent, purpose).await.unwrap());
        assert!(Arc::ptr_eq(&started, &process));
        drop(started);
        drop(query(agent).await);
        assert!(process.is_alive(), "{agent}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_fresh_query_gets_a_process_of_its_own_and_leaves_none() {
    let pool = pool_of(2);
    let older = run_turn(&pool, "a").await;
    let fresh = Arc::clone(&*lease_for(&pool, "a", Purpose::FreshQuery).await.unwrap());
    assert_eq!([older.is_alive(), fresh.is_alive()], [true, false]);
}

#[tokio::test(start_paused = true)]
async fn a_warmed_agent_keeps_the_process_of_its_last_turn_and_no_other() {
    let pool = pool_of(3);
    pool.keep_ready("a");
    let mut processes = Vec::new();
    for (key, runs_a_turn) in [("earlier", true), ("latest", true), ("refused", false)] {
        let lease = lease_for(&pool, "a", Purpose::Attempts(key.into())).await.unwrap();
        if runs_a_turn {
            lease.set_healthy();
        }
        processes.push(Arc::clone(&lease));
        sleep(SECOND).await;
    }
    sleep(60 * MINUTE).await;
    assert_eq!(processes.iter().map(|process| process.is_alive()).collect::<Vec<_>>(), [false, true, false]);
}

#[tokio::test(start_paused = true)]
async fn surplus_threads_are_detached_after_a_turn_and_idle_ones_by_the_sweep() {
    let pool = pool_of(1);
    let process = run_turn(&pool, "a").await;
    assert_eq!(process.0.lock().thread_limits, Some((64, Duration::MAX)));
    sleep(5 * SECOND + TICK).await;
    assert_eq!(process.0.lock().thread_limits, Some((64, 5 * MINUTE)));
}

#[tokio::test(start_paused = true)]
async fn the_wait_after_consecutive_crashes_doubles_up_to_ten_seconds_and_delays_no_other_agent() {
    let pool = pool_of(1);
    assert_eq!(crash(&pool, "a", 10).await, [0, 0, 250, 500, 1_000, 2_000, 4_000, 8_000, 10_000, 10_000]);

    let _backing_off = enqueue(&pool, "a").await;
    assert_eq!(timed(lease(&pool, "b")).await.1, Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn crashes_are_forgotten_after_a_minute() {
    for (pause, waits) in [(MINUTE - TICK, [0, 500]), (MINUTE, [0, 0])] {
        let pool = pool_of(1);
        crash(&pool, "a", 2).await;
        sleep(pause).await;
        assert_eq!(crash(&pool, "a", 2).await, waits, "after {pause:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_successful_turn_resets_the_back_off() {
    let pool = pool_of(1);
    crash(&pool, "a", 5).await;
    lease(&pool, "a").await.set_healthy();
    assert_eq!(crash(&pool, "a", 3).await, [0, 0, 250]);
}

#[tokio::test(start_paused = true)]
async fn an_eviction_is_not_a_crash() {
    let pool = pool_of(1);
    for agent in ["a", "b"].repeat(4) {
        assert_eq!(timed(run_turn(&pool, agent)).await.1, Duration::ZERO);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_start_is_reported_and_frees_its_room() {
    let pool = pool_of(1);
    for (agent, code) in [(MISSING, ErrorCode::CopilotSdkMissing), (BROKEN, ErrorCode::RuntimeIncompatible)] {
        assert_eq!(try_lease(&pool, agent).await.err().map(|failure| failure.code), Some(code));
        assert!(pool.state.lock().entries.is_empty());
        assert_eq!(timed(run_turn(&pool, "a")).await.1, Duration::ZERO);
    }
}

#[tokio::test(start_paused = true)]
async fn a_process_is_replaced_after_its_turn_if_it_is_over_the_memory_budget_or_missed_a_call() {
    let budget = 1536 << 20;
    for (resident_bytes, has_missed_a_call, is_kept) in
        [(budget, false, true), (budget + 1, false, false), (0, true, false)]
    {
        let pool = pool_of(1);
        let running = lease(&pool, "a").await;
        let process = Arc::clone(&running);
        *process.0.lock() = Condition { is_connected: true, resident_bytes, has_missed_a_call, ..Condition::default() };
        drop(running);
        assert_eq!(process.is_alive(), is_kept, "{resident_bytes} bytes, missed a call: {has_missed_a_call}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_retiring_process_finishes_its_turns_and_takes_no_new_one() {
    let pool = pool_of(2);
    let (first, second) = (lease(&pool, "a").await, lease(&pool, "a").await);
    let retiring = Arc::clone(&first);
    retiring.0.lock().has_missed_a_call = true;
    drop(first);
    assert!(!Arc::ptr_eq(&retiring, &run_turn(&pool, "a").await));
    assert!(retiring.is_alive());
    drop(second);
    assert!(!retiring.is_alive());
}

#[tokio::test(start_paused = true)]
async fn an_idle_process_has_fifteen_seconds_to_answer_a_ping() {
    for (ping_delay, is_kept) in [(15 * SECOND - TICK, true), (15 * SECOND + TICK, false)] {
        let pool = pool_of(1);
        let process = run_turn(&pool, "a").await;
        process.0.lock().ping_delay = ping_delay;
        let next = run_turn(&pool, "a").await;
        assert_eq!([Arc::ptr_eq(&process, &next), process.is_alive()], [is_kept; 2], "after {ping_delay:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_busy_process_that_does_not_answer_a_ping_is_shared_after_two_seconds() {
    let pool = pool_of(1);
    let running = lease(&pool, "a").await;
    running.0.lock().ping_delay = 60 * MINUTE;
    let (next, wait) = timed(run_turn(&pool, "a")).await;
    assert_eq!(wait, 2 * SECOND);
    sleep(MINUTE).await;
    assert!(Arc::ptr_eq(&running, &next) && running.is_alive());
}

#[tokio::test(start_paused = true)]
async fn a_process_that_died_unnoticed_is_replaced_before_it_gets_a_prompt() {
    let pool = pool_of(1);
    let dead = run_turn(&pool, "a").await;
    dead.0.lock().dies_on_ping = true;
    assert!(!Arc::ptr_eq(&dead, &run_turn(&pool, "a").await));
}

#[tokio::test(start_paused = true)]
async fn shutting_down_stops_idle_and_leased_processes() {
    let pool = pool_of(2);
    let (idle, busy) = (run_turn(&pool, "a").await, lease(&pool, "b").await);
    pool.shut_down().await;
    assert_eq!([idle.is_alive(), busy.is_alive()], [false, false]);
}
