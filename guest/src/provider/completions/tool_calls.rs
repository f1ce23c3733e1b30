//! Numbers the pieces of chat-completions tool calls. Providers leave out the index or the id, or give every call the
//! same one, and the runtime then joins two calls or drops one.

use serde_json::{Map, Value};

use crate::digest;

/// The calls of one reply.
pub struct Calls {
    /// A call's position in this list is the index that the runtime sees.
    list: Vec<Call>,
    nonce: String,
}

/// A call as the provider has given it so far.
struct Call {
    index: Option<u64>,
    id: Option<String>,
    name: Option<String>,
    arguments: Nesting,
}

/// Follows JSON text that arrives in pieces, to tell where an object ends.
#[derive(Default)]
struct Nesting {
    /// How many objects are open. None before the first brace.
    depth: Option<usize>,
    in_string: bool,
    after_backslash: bool,
}

impl Nesting {
    fn read(&mut self, text: &str) {
        for byte in text.bytes() {
            match byte {
                _ if std::mem::take(&mut self.after_backslash) => {}
                b'\\' => self.after_backslash = true,
                b'"' => self.in_string = !self.in_string,
                b'{' if !self.in_string => *self.depth.get_or_insert(0) += 1,
                b'}' if !self.in_string => self.depth = self.depth.map(|depth| depth.saturating_sub(1)),
                _ => {}
            }
        }
    }

    fn is_closed(&self) -> bool {
        self.depth == Some(0)
    }
}

impl Calls {
    pub fn new(nonce: &str) -> Self {
        Self { list: Vec::new(), nonce: nonce.to_owned() }
    }

    /// An id for the call at this index, for want of the provider's.
    pub fn id(&self, index: usize) -> String {
        format!("call_{}", digest::hex(&format!("{}/{index}", self.nonce), 32))
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub fn repair(&mut self, piece: &mut Map<String, Value>) {
        let text = |value: Option<Value>| Some(value?.as_str()?.trim().to_owned()).filter(|text| !text.is_empty());
        let mut function =
            piece.get_mut("function").and_then(Value::as_object_mut).map(std::mem::take).unwrap_or_default();
        let index = piece.get("index").and_then(Value::as_u64);
        let (id, name) = (text(piece.remove("id")), text(function.remove("name")));
        let arguments = match function.remove("arguments") {
            Some(Value::String(text)) => text,
            None | Some(Value::Null) => String::new(),
            Some(object) => object.to_string(),
        };

        let is_addressed = |call: &Call| match (index, &id) {
            (Some(_), _) => call.index == index,
            (None, Some(_)) => call.id == id,
            (None, None) => true,
        };
        // Some providers repeat the name in every piece, so a name alone does not start a call.
        let is_followed_by_another = |call: &Call| {
            let restarts = call.arguments.is_closed() && arguments.trim_start().starts_with('{');
            let has_other_id = id.is_some() && call.id.is_some() && call.id != id;
            name.is_some() && call.name.is_some() && (call.name != name || has_other_id || restarts)
        };
        let continued = self.list.iter().rposition(is_addressed).filter(|&at| !is_followed_by_another(&self.list[at]));
        let at = continued.unwrap_or_else(|| {
            piece.insert("id".into(), id.clone().unwrap_or_else(|| self.id(self.list.len())).into());
            piece.insert("type".into(), "function".into());
            self.list.push(Call { index, id, name: None, arguments: Nesting::default() });
            self.list.len() - 1
        });

        let call = &mut self.list[at];
        if let (None, Some(name)) = (&call.name, name) {
            function.insert("name".into(), name.as_str().into());
            call.name = Some(name);
        }
        call.arguments.read(&arguments);
        function.insert("arguments".into(), arguments.into());
        piece.insert("function".into(), function.into());
        piece.insert("index".into(), at.into());
    }
}
