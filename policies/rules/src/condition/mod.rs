//! A condition in CEL. The `cel` crate parses and evaluates it, but checks nothing beforehand, so that is done here.

mod comparison;
mod excerpts;
mod names;
mod operands;
mod possible;
mod types;

use cel::parser::PrattParser;
use cel::{Context, ExecutionError, IdedExpr, Value};

use self::names::NameTest;
use self::types::ENV;
use crate::variables::{Event, On, Variable};

const MAX_SOURCE_BYTES: usize = 16 << 10;
const MAX_DEPTH: u16 = 64;

pub struct Condition {
    expression: IdedExpr,
    variables: Vec<(String, Variable)>,
    /// In the expression, each stands as a variable that is named for its index.
    name_tests: Vec<NameTest>,
}

/// One turn or call, with the values that conditions have needed so far.
pub struct Scope<'a> {
    event: Event<'a>,
    context: Option<Context<'static, 'static>>,
}

impl<'a> Scope<'a> {
    pub fn new(event: Event<'a>) -> Self {
        Self { event, context: None }
    }
}

impl Condition {
    pub fn new(source: &str, on: On) -> Result<Self, String> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(format!("it is over the limit of {} KiB", MAX_SOURCE_BYTES >> 10));
        }
        let mut expression = PrattParser::new().max_recursion_depth(MAX_DEPTH).parse(source).map_err(|failed| {
            let first = failed.errors.first().map(|error| format!("column {}: {}", error.pos.1, error.msg));
            first.unwrap_or_else(|| "it is not CEL".to_owned())
        })?;
        let variables = types::check(&expression.expr, on)?;
        possible::check(&expression.expr)?;
        let mut name_tests = Vec::new();
        names::extract(&mut expression.expr, &mut name_tests)?;
        Ok(Self { expression, variables, name_tests })
    }

    pub fn excerpts(&self, args: &serde_json::Map<String, serde_json::Value>) -> Vec<String> {
        excerpts::excerpts(&self.expression.expr, args)
    }

    pub fn holds(&self, Scope { event, context }: &mut Scope) -> Result<bool, String> {
        let context = context.get_or_insert_with(|| Context::with_env(ENV.clone()));
        for (name, variable) in &self.variables {
            if context.get_variable(name).is_none()
                && let Some(value) = variable.value(*event)
            {
                context.add_variable_from_value(name, value);
            }
        }
        for (index, test) in self.name_tests.iter().enumerate() {
            context.add_variable_from_value(names::stand_in(index), test.holds(*event));
        }
        // The other errors quote values, which must stay out of the audit.
        match context.resolve(&self.expression) {
            Ok(Value::Bool(holds)) => Ok(holds),
            Ok(_) => Err("its condition is neither true nor false".to_owned()),
            Err(ExecutionError::NoSuchKey(key)) => Err(format!("there is no `{key}`")),
            Err(ExecutionError::UndeclaredReference(name)) => Err(format!("`{name}` is not known")),
            Err(ExecutionError::NoSuchOverload(error)) => Err(error.to_string()),
            Err(_) => Err("a value has the wrong type, or is out of range".to_owned()),
        }
    }
}
