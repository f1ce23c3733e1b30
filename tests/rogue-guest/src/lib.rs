//! Behaves like the stock guest unless the model's id names a misdeed.

mod admission;
mod chat;
mod provider;

copilot_guest::export! {
    admission = admission::Rogue;
    chat = chat::Rogue;
    provider = provider::Rogue;
}
