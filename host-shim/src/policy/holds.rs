//! What the running model calls could still cost. A call is counted only when it ends, so without this any number of them
//! could begin under a cap that has room for one.

use tokio::sync::watch;
use uuid::Uuid;

use crate::component::policy::Allowance;
use crate::protocol::Unit;

/// The most that one call can cost.
#[derive(Clone, Copy)]
pub struct WorstCase {
    pub credits: f64,
    pub tokens: f64,
}

/// Each entry has a hold's id, an allowance's name and an amount. Only the end of a hold counts as a change.
#[derive(Clone, Default)]
pub struct Holds(watch::Sender<Vec<(Uuid, String, f64)>>);

/// Drop it once the call has been charged.
pub struct Hold {
    holds: Holds,
    id: Uuid,
}

/// One call's wait for room.
pub struct Waiter {
    holds: Holds,
    releases: watch::Receiver<Vec<(Uuid, String, f64)>>,
}

impl Holds {
    /// Call this before the allowances are read.
    pub fn waiter(&self) -> Waiter {
        Waiter { holds: self.clone(), releases: self.0.subscribe() }
    }
}

impl Waiter {
    /// Gives a hold if the running calls cannot use up any allowance that this one draws on. Otherwise it waits for one of
    /// those calls to end, and the allowances must be read again.
    pub async fn hold(&mut self, allowances: &[Allowance], worst: WorstCase) -> Option<Hold> {
        let mut taken = None;
        self.holds.0.send_if_modified(|held| {
            let most = |unit| if unit == Unit::Credits { worst.credits } else { worst.tokens };
            let has_room = |Allowance { name, unit, left, .. }: &Allowance| {
                let amounts = held.iter().filter(|(_, other, _)| other == name).map(|(.., amount)| *amount);
                most(*unit) == 0.0 || amounts.reduce(|a, b| a + b).is_none_or(|held| held < *left)
            };
            // A call that ended since the allowances were read may be in neither them nor the holds.
            if self.releases.has_changed().is_ok_and(|changed| !changed) && allowances.iter().all(has_room) {
                let id = *taken.insert(Uuid::new_v4());
                held.extend(allowances.iter().map(|it| (id, it.name.clone(), most(it.unit))));
            }
            false
        });
        if taken.is_none() {
            let _ = self.releases.changed().await;
        }
        taken.map(|id| Hold { holds: self.holds.clone(), id })
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.holds.0.send_modify(|held| held.retain(|(id, ..)| *id != self.id));
    }
}
