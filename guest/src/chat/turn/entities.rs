//! Decodes HTML entities in a call's arguments, because some models send `a && b` as `a &amp;&amp; b`.

use serde_json::Value;

const NAMED: [(&str, char); 5] = [("amp", '&'), ("lt", '<'), ("gt", '>'), ("quot", '"'), ("apos", '\'')];

pub fn decode(json: &mut String) {
    if let Ok(mut arguments) = serde_json::from_str(json) {
        decode_strings(&mut arguments);
        *json = arguments.to_string();
    }
}

fn decode_strings(value: &mut Value) {
    match value {
        Value::String(text) => *text = decode_text(text),
        Value::Array(items) => items.iter_mut().for_each(decode_strings),
        Value::Object(fields) => fields.values_mut().for_each(decode_strings),
        _ => {}
    }
}

fn decode_text(text: &str) -> String {
    let mut parts = text.split('&');
    let mut decoded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let entity = part.split_once(';').and_then(|(name, rest)| Some((character(name)?, rest)));
        let (first, rest) = entity.unwrap_or(('&', part));
        decoded.push(first);
        decoded.push_str(rest);
    }
    decoded
}

fn character(name: &str) -> Option<char> {
    let Some(number) = name.strip_prefix('#') else {
        return NAMED.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|&(_, c)| c);
    };
    let code = number.strip_prefix(['x', 'X']).map_or_else(|| number.parse(), |hex| u32::from_str_radix(hex, 16));
    char::from_u32(code.ok()?)
}
