//! Keeps refused messages out of a recap.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::binding::Refusals;
use crate::bindings::wit::chat::Message;
use crate::{content, digest};

/// Replaces the content of refused messages, and says whether there were any. A tool call keeps its name, so that the
/// model knows that it ran.
pub fn withhold(refusals: &Refusals, unseen: &mut Cow<[Message]>) -> bool {
    if refusals.left_out.is_empty() {
        return false;
    }
    // The host may have stored a refused prompt with different text. Until the model replies again, all user messages
    // at the end are therefore withheld.
    let is_unresolved = refusals.suspects.last().is_some_and(|suspect| refusals.left_out.contains(suspect));
    let unanswered = unseen.iter().rev().take_while(|message| is_unresolved && message.role == "user").count();
    let first_unanswered = unseen.len() - unanswered;

    let mut withheld = false;
    for (index, message) in unseen.to_mut().iter_mut().enumerate() {
        if index >= first_unanswered || identifiers(message).any(|it| refusals.left_out.contains(&it)) {
            message.content = json!(placeholder(&content::parse(&message.content))).to_string();
            withheld = true;
        }
    }
    withheld
}

/// Returns a message's key and digest. Either identifies it, since a host may change the text or drop the key.
pub fn identifiers(message: &Message) -> impl Iterator<Item = String> + use<> {
    message.key.clone().into_iter().chain(digest(&content::parse(&message.content)))
}

/// Hashes the content's text and tool calls. It is none if the content has neither.
pub fn digest(content: &Value) -> Option<String> {
    let mut text = content::text(content).trim().to_owned();
    text.extend(calls(content).map(|call| format!("{}{}", call["name"], call["arguments"])));
    (!text.is_empty()).then(|| digest::hex(&text, 16))
}

fn calls(content: &Value) -> impl Iterator<Item = &Value> {
    content::one_or_many(content).iter().filter(|block| block["type"] == "toolCall")
}

fn placeholder(content: &Value) -> String {
    let called = calls(content).map(|call| format!("[called {}]\n", call["name"].as_str().unwrap_or_default()));
    called.chain(["[left out, because the provider refused it]".to_owned()]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_refused_message_is_replaced() {
        let message = |role: &str, text, key: &str| Message {
            role: role.into(),
            content: json!(text).to_string(),
            key: Some(key.into()),
        };
        let messages = [message("user", "bad", "a"), message("assistant", "good", "b")];
        let mut unseen = Cow::Borrowed(&messages[..]);
        assert!(!withhold(&Refusals::default(), &mut unseen) && *unseen == messages);

        assert!(withhold(&Refusals { left_out: vec!["a".into()], ..Refusals::default() }, &mut unseen));
        assert!(unseen[0].content.contains("left out") && unseen[1] == messages[1]);
    }
}
