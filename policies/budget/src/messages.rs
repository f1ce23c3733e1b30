//! What people are told of a limit, and who is told.

use crate::bindings::copilot::policy::host::fact;
use crate::bindings::copilot::policy::notices::{Audience, tell};
use crate::bindings::exports::copilot::policy::allowances::Unit;
use crate::limit::{Limit, is, is_background_turn, today};
use crate::settings::{Payer, Period};

fn rounded(amount: f64) -> f64 {
    (amount * 100.0).round() / 100.0
}

fn is_owners_turn() -> bool {
    !is_background_turn() && is("sender-is-owner", "true")
}

impl Limit {
    /// Gives the refusal. Nobody reads that of background work, so the owner is told of the first.
    pub fn refuse(&self) -> String {
        let refusal = format!("{} is used up: {}.{}", self.title(), self.figures(), self.renewal());
        if !self.is_shared() {
            return refusal;
        }
        let with_remedy = format!("{refusal} {}", self.remedy());
        let is_news = match self.audience() {
            _ if is_background_turn() => self.is_first("stopped"),
            Audience::Owner => !is_owners_turn() && self.is_first("warned"),
            Audience::Chat => false,
        };
        if is_news {
            tell(Audience::Owner, &with_remedy);
        }
        if is_owners_turn() { with_remedy } else { refusal }
    }

    /// Says once that the limit is near. A chat hears of it in an answer, and so not during a flush or a compaction.
    pub fn warn(&self) {
        let is_heard = self.audience() == Audience::Owner || fact("trigger").is_none_or(|trigger| trigger == "user");
        if self.is_background || !self.is_near() || !is_heard || !self.is_first("warned") {
            return;
        }
        let used = format!("{} is {}% used", self.title(), (100.0 * self.spent / self.cap).floor());
        let step = self.then.as_ref().map(|model| format!(" Turns move to {model} where they can."));
        let rest = step.unwrap_or_default() + &self.renewal();
        match self.audience() {
            Audience::Owner => tell(Audience::Owner, &format!("{used}: {}.{rest} {}", self.figures(), self.remedy())),
            Audience::Chat => tell(Audience::Chat, &format!("{used}.{rest}")),
        }
    }

    pub fn describe_room(&self) -> String {
        let [cap, left] = [self.cap, self.cap - self.spent].map(rounded);
        format!("{} is now {cap} {}, with {left} left.", self.title(), self.unit.name())
    }

    fn audience(&self) -> Audience {
        let is_own = matches!(self.payer, Payer::Sender | Payer::Chat) && !is_background_turn();
        if is_own { Audience::Chat } else { Audience::Owner }
    }

    fn title(&self) -> String {
        let period = match self.period {
            Period::Turn => return "This turn's budget".to_owned(),
            Period::Day => "Today's",
            Period::Month => "This month's",
        };
        let scope = match self.payer {
            _ if self.is_background => " for heartbeats and jobs",
            Payer::Agent | Payer::Sender => "",
            Payer::Chat => " for this chat",
            Payer::Job => " for this job",
            Payer::Trigger => " for this kind of turn",
        };
        format!("{period} budget{scope}")
    }

    fn figures(&self) -> String {
        format!("{} of {} {}", rounded(self.spent), rounded(self.cap), self.unit.name())
    }

    fn renewal(&self) -> String {
        let (_, zone) = today();
        match self.period {
            Period::Turn => String::new(),
            Period::Day => format!(" It renews at midnight {zone}."),
            Period::Month => format!(" It renews on the first of the month, {zone}."),
        }
    }

    /// An owner who is told elsewhere has to name what the top-up is for.
    fn remedy(&self) -> String {
        let amount = if self.unit == Unit::Credits { "100" } else { "1000000 tokens" };
        let names: &[&str] = match self.payer {
            _ if is_owners_turn() => &[],
            Payer::Sender => &["sender"],
            Payer::Agent => &["agent"],
            Payer::Chat if fact("job").is_none() => &["conversation"],
            Payer::Chat | Payer::Job => &["job"],
            Payer::Trigger => &["agent", "trigger"],
        };
        let names: String = names.iter().filter_map(|name| Some(format!(" {}", fact(name)?))).collect();
        format!("To add to it, send /copilot allow {amount}{names}")
    }
}
