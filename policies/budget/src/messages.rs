//! What people are told of a limit, and who is told.

use crate::bindings::copilot::policy::host::{fact, note};
use crate::bindings::copilot::policy::notices::{Audience, tell};
use crate::bindings::exports::copilot::policy::allowances::Unit;
use crate::limit::{Limit, is, is_background_turn, today};
use crate::settings::{Payer, Period};

fn rounded(amount: f64) -> f64 {
    (amount * 100.0).round() / 100.0
}

/// A job's or a heartbeat's failure may be reported to any chat.
fn has_one_reader() -> bool {
    let is_of_a_group = |key: String| key.contains(":group:") || key.contains(":channel:");
    !is_background_turn()
        && fact("chat-type").is_none_or(|kind| kind == "direct")
        && !fact("conversation").is_some_and(is_of_a_group)
}

fn is_owners_turn() -> bool {
    has_one_reader() && is("sender-is-owner", "true")
}

impl Limit {
    /// Gives the refusal. The owner is told of the first, unless they read it or it is of a sender's or a chat's own.
    pub fn refuse(&self) -> String {
        let (title, figures, renewal) = (self.title(), self.figures(), self.renewal());
        let in_full = format!("{title} is used up: {figures}.{renewal}");
        let for_owner = if self.is_shared() { format!("{in_full} {}", self.remedy()) } else { in_full.clone() };
        let is_news = self.is_shared() && self.audience() == Audience::Owner && self.is_first("stopped");
        if is_owners_turn() {
            return for_owner;
        }
        if is_news {
            tell(Audience::Owner, &for_owner);
        }
        // Without a sender or a channel, the operator's own program is asking.
        let is_anonymous = ["channel", "sender", "sender-is-owner"].iter().all(|name| fact(name).is_none());
        if has_one_reader() && (self.payer == Payer::Sender || !self.is_shared() || is_anonymous) {
            return in_full;
        }
        note(&figures);
        format!("{title} is used up.{renewal}")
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

    pub fn describe(&self) -> String {
        let [cap, left] = [self.cap, (self.cap - self.spent).max(0.0)].map(rounded);
        format!("{} has {left} of {cap} {} left.", self.title(), self.unit.name())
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
