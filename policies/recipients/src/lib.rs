//! Which of a tool's arguments name recipients. A rule must see every field that the vault restores an address in.

const ROLES: [&str; 7] = ["to", "cc", "bcc", "recipient", "target", "targets", "attendees"];
/// In the order in which they come off the end of a name such as `to_email_address`.
const ENDINGS: [&str; 4] = ["addresses", "address", "emails", "email"];

pub fn names_recipients(field: &str) -> bool {
    let name = field.to_ascii_lowercase().replace(['_', '-'], "");
    let role = ENDINGS.iter().fold(name.as_str(), |rest, ending| rest.strip_suffix(ending).unwrap_or(rest));
    ROLES.contains(&role) || role.ends_with("recipients")
}
