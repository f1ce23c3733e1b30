//! The host's tools: which the model is offered, when a call runs, and what the model gets of its result.

pub mod loops;
mod names;
pub mod results;
pub mod scheduler;
mod schema;
pub mod truncate;

use std::collections::BTreeMap;

use self::names::wire_name;
use self::schema::usable_schema;
use crate::bindings::wit::chat::{Declaration, Notice, Offer, Tool};

pub struct Tools {
    pub offer: Offer,
    /// By the name that the model uses.
    pub handles: BTreeMap<String, Handle>,
    /// One for each tool that could not be declared.
    pub notices: Vec<Notice>,
}

pub struct Handle {
    pub host_name: String,
    pub sequential: bool,
}

impl Tools {
    pub fn declare(tools: Vec<Tool>, can_ask: bool) -> Self {
        let (mut declarations, mut handles, mut notices) = (Vec::new(), BTreeMap::new(), Vec::new());
        for Tool { name, description, parameters, sequential } in tools {
            let wire_name = wire_name(&name);
            let is_free = !handles.contains_key(&wire_name);
            match usable_schema(parameters)
                .and_then(|schema| is_free.then_some(schema).ok_or("another tool has its name"))
            {
                Ok(parameters) => {
                    handles.insert(wire_name.clone(), Handle { host_name: name.clone(), sequential });
                    declarations.push(Declaration { host_name: name, wire_name, description, parameters });
                }
                Err(why) => {
                    notices.push(Notice::for_operator("tool-set-aside", format!("tool {name:?} was set aside: {why}")));
                }
            }
        }
        let ask_user = can_ask && !handles.contains_key("ask_user");
        Self { offer: Offer { declarations, ask_user }, handles, notices }
    }
}
