//! What the pool needs from a process. The trait lets tests run the pool on a paused clock, with no real processes.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde::de::IgnoredAny;
use serde_json::json;

use crate::failure::{ErrorCode, Failure, Result};
use crate::platform;
use crate::runtime::error::{Exit, RuntimeError};
use crate::runtime::launch::Launch;
use crate::runtime::process::Runtime;

pub trait Process: Send + Sync + 'static {
    /// How a process ended.
    type Exit: Display;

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
    async fn ping(&self) -> Result<(), Self::Exit>;
    /// Stops the process and waits for it to end.
    async fn stopped(&self) -> Self::Exit;
}

impl Process for Runtime {
    type Exit = Exit;

    fn spawn(launch: &Launch) -> Result<Arc<Self>> {
        launch.home.erase_abandoned_threads();
        Runtime::spawn(launch).map_err(|error| {
            let program = launch.program.display();
            Failure::of_exhaustion(&error).unwrap_or_else(|| {
                ErrorCode::CopilotSdkMissing.because(format_args!(
                    "cannot start {program}: {error}; run `openclaw copilot install`, or correct runtime.path"
                ))
            })
        })
    }

    fn pid(&self) -> u32 {
        self.pid
    }

    fn is_alive(&self) -> bool {
        Runtime::is_alive(self)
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
        Runtime::stop(self);
    }

    async fn connect(&self) -> Result<()> {
        Runtime::connect(self).await?;
        Ok(())
    }

    async fn ping(&self) -> Result<(), Exit> {
        match self.call::<IgnoredAny>("ping", json!({})).await {
            Err(RuntimeError::Exited(exit)) => Err(exit),
            _ => Ok(()),
        }
    }

    async fn stopped(&self) -> Exit {
        Runtime::stopped(self).await
    }
}
