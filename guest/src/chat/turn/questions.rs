//! Matches the user's typed reply to the choices of an `ask_user` question.

use crate::bindings::wit::chat::Question;

/// Gives what the model is told, and whether that is free text and not one of the choices.
pub fn answer(question: &Question, reply: Option<&str>) -> (String, bool) {
    let reply = reply.unwrap_or_default().trim();
    let choices = &question.choices;
    let exactly = || choices.iter().find(|choice| choice.trim() == reply);
    let in_any_case = || choices.iter().find(|choice| choice.trim().to_lowercase() == reply.to_lowercase());
    let by_number = || choices.get(reply.trim_end_matches(['.', ')']).parse::<usize>().ok()?.checked_sub(1)?);

    // Labels take precedence over positions: with the choices "4", "2" and "1", the reply "1" selects the last.
    match exactly().or_else(in_any_case).or_else(by_number) {
        _ if reply.is_empty() => ("(The user gave no answer.)".to_owned(), true),
        Some(choice) => (choice.clone(), false),
        None if question.allow_freeform || choices.is_empty() => (reply.to_owned(), true),
        // The reply is quoted, so that the model does not mistake it for a choice.
        None => (format!("(The user picked none of the choices, and wrote {reply:?}.)"), true),
    }
}
