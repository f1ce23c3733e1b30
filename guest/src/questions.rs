//! Matches the user's typed reply to the choices of an `ask_user` question.

pub use crate::bindings::wit::questions::{Answer, Question};

pub fn interpret(question: &Question, reply: &str) -> Option<Answer> {
    let reply = reply.trim();
    let choices = &question.choices;
    let exactly = || choices.iter().find(|choice| choice.trim() == reply);
    let in_any_case = || choices.iter().find(|choice| choice.trim().to_lowercase() == reply.to_lowercase());
    let by_number = || choices.get(reply.trim_end_matches(['.', ')']).parse::<usize>().ok()?.checked_sub(1)?);

    // Labels take precedence over positions: with the choices "4", "2" and "1", the reply "1" selects the last.
    match exactly().or_else(in_any_case).or_else(by_number) {
        Some(choice) => Some(Answer { text: choice.clone(), freeform: false }),
        None if reply.is_empty() => None,
        None => (question.allow_freeform || choices.is_empty()).then(|| Answer { text: reply.into(), freeform: true }),
    }
}

/// Tells the model that its question was not answered. Any reply is quoted, so that the model does not mistake it for a
/// choice.
pub(crate) fn unanswered(reply: Option<&str>) -> Answer {
    let text = match reply.map(str::trim) {
        None | Some("") => "(The user gave no answer.)".to_owned(),
        Some(reply) => format!("(The user picked none of the choices, and wrote {reply:?}.)"),
    };
    Answer { text, freeform: true }
}
