//! Decides which tools the model is offered, and under what names.

mod names;
mod schema;

use std::collections::BTreeSet;

use self::names::wire_name;
use self::schema::usable_schema;
pub use crate::bindings::wit::tools::{Declaration, Handle, Offer, Tool};
use crate::types::Notice;

pub fn declare(tools: Vec<Tool>, can_ask: bool) -> Offer {
    let mut offer = Offer { declarations: Vec::new(), ask_user: can_ask, notices: Vec::new() };
    let mut taken = BTreeSet::new();
    for Tool { name, description, parameters, sequential } in tools {
        let wire_name = wire_name(&name);
        let usable = usable_schema(parameters)
            .and_then(|schema| taken.insert(wire_name.clone()).then_some(schema).ok_or("another tool has its name"));
        match usable {
            Ok(parameters) => {
                offer.ask_user &= wire_name != "ask_user";
                let handle = Handle { host_name: name, wire_name, sequential };
                offer.declarations.push(Declaration { handle, description, parameters });
            }
            Err(why) => offer
                .notices
                .push(Notice::for_operator("tool-set-aside", format!("tool {name:?} was set aside: {why}"))),
        }
    }
    offer
}
