//! Finds the parts of a call that a condition is about, for the person who has to approve it.

use std::collections::BTreeSet;

use cel::common::ast::{Expr, operators};
use policy_settings::{Pattern, collect_texts, excerpt};
use serde_json::{Map, Value};

use super::comparison::Constant;
use super::operands::operands;
use crate::variables::{Variable, recipients};

/// What a condition reads, and what it looks for there.
#[derive(Default)]
struct Mentions<'a> {
    arguments: BTreeSet<&'a str>,
    reads_recipients: bool,
    patterns: Vec<Pattern>,
}

/// For each argument that the condition reads: what it looks for there, or else how the argument begins.
pub fn excerpts(condition: &Expr, args: &Map<String, Value>) -> Vec<String> {
    let mut mentions = Mentions::default();
    mentions.add(condition);
    let of_argument = |name: &&str| {
        let mut texts = Vec::new();
        collect_texts(args.get(*name)?, false, &mut texts);
        mentions.quote(name, &texts.join(", "))
    };
    let of_recipients = mentions.reads_recipients.then(|| mentions.quote("recipients", &recipients(args).join(", ")));
    mentions.arguments.iter().filter_map(of_argument).chain(of_recipients.flatten()).collect()
}

fn is(expr: &Expr, wanted: fn(Variable) -> bool) -> bool {
    matches!(expr, Expr::Ident(name) if Variable::named(name).is_some_and(wanted))
}

impl<'a> Mentions<'a> {
    fn add(&mut self, expr: &'a Expr) {
        let is_args = |expr| is(expr, |variable| matches!(variable, Variable::Args));
        self.reads_recipients |= is(expr, |variable| matches!(variable, Variable::Recipients));
        match expr {
            Expr::Select(select) if is_args(&select.operand.expr) => _ = self.arguments.insert(&select.field),
            Expr::Select(select) => self.add(&select.operand.expr),
            Expr::Call(call) => {
                call.target.iter().for_each(|target| self.add(&target.expr));
                let literal = call.args.last().and_then(|last| Constant::of(&last.expr)?.text());
                match (call.func_name.as_str(), literal) {
                    (operators::INDEX, Some(name)) if is_args(&call.args[0].expr) => _ = self.arguments.insert(name),
                    ("matches", Some(source)) => self.look_for(source),
                    ("contains" | "startsWith" | "endsWith", Some(text)) => self.look_for(&Pattern::escape(text)),
                    _ => {}
                }
            }
            _ => {}
        }
        operands(expr).into_iter().for_each(|operand| self.add(operand));
    }

    /// The condition may have changed the argument's case first.
    fn look_for(&mut self, source: &str) {
        self.patterns.extend(Pattern::try_from(format!("(?i){source}")));
    }

    fn quote(&self, name: &str, text: &str) -> Option<String> {
        let found = self.patterns.iter().find_map(|pattern| pattern.find(text));
        (!text.is_empty()).then(|| excerpt(name, text, found.map_or(0..text.len(), |found| found.range())))
    }
}
