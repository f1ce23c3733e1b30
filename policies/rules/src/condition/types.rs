//! Checks a condition's names and types. In CEL, `hour == '22'` is simply false.

use std::sync::{Arc, LazyLock};

use cel::Env;
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, SelectExpr, operators};
use cel::common::types::{self, Kind};
use policy_settings::Pattern;

use super::comparison::Constant;
use crate::variables::{On, VARIABLES, Variable};

pub static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.add_extension(cel::extensions::strings).expect("it is added once");
    Arc::new(env)
});

/// What `type(x)` can be compared with.
const TYPE_NAMES: [&str; 7] = ["bool", "double", "int", "list", "map", "null_type", "string"];

#[derive(Clone, PartialEq)]
enum Type {
    /// It is known only when the rule is applied, as an argument's is.
    Any,
    Flag,
    Number,
    Text,
    List(Box<Type>),
    Map,
    /// That of the variable `typed`.
    Typed,
}

/// Gives the variables that the condition reads.
pub fn check(condition: &Expr, on: On) -> Result<Vec<(String, Variable)>, String> {
    let mut checker = Checker { on, locals: Vec::new(), read: Vec::new() };
    checker.expect(condition, &Type::Flag)?;
    Ok(checker.read)
}

struct Checker<'a> {
    on: On,
    locals: Vec<(&'a str, Type)>,
    read: Vec<(String, Variable)>,
}

impl<'a> Checker<'a> {
    fn expect(&mut self, expr: &'a Expr, wanted: &Type) -> Result<(), String> {
        match self.infer(expr)? {
            found if found.fits(wanted) => Ok(()),
            found => Err(format!("{} is {}, where {} is needed", describe(expr), found.name(), wanted.name())),
        }
    }

    fn infer(&mut self, expr: &'a Expr) -> Result<Type, String> {
        match expr {
            Expr::Ident(name) => self.name(name),
            Expr::Select(select) => self.field(select),
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(each) => self.comprehension(each),
            Expr::List(list) => {
                let items = list.elements.iter().map(|item| self.infer(&item.expr)).collect::<Result<Vec<_>, _>>()?;
                let common = items.first().filter(|&first| items.iter().all(|item| item == first));
                Ok(Type::List(Box::new(common.cloned().unwrap_or(Type::Any))))
            }
            Expr::Map(map) => {
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        self.infer(&entry.key.expr).and(self.infer(&entry.value.expr))?;
                    }
                }
                Ok(Type::Map)
            }
            Expr::Struct(message) => Err(format!("unknown type `{}`", message.type_name)),
            Expr::Literal(_) | Expr::Unspecified => Ok(match Constant::of(expr) {
                Some(Constant::Flag(_)) => Type::Flag,
                Some(Constant::Number(_)) => Type::Number,
                Some(Constant::Text(_)) => Type::Text,
                None => Type::Any,
            }),
        }
    }

    fn name(&mut self, name: &str) -> Result<Type, String> {
        if let Some((_, local)) = self.locals.iter().rfind(|(local, _)| *local == name) {
            return Ok(local.clone());
        }
        let Some(variable) = Variable::named(name).filter(|variable| variable.exists_on(self.on)) else {
            let known = VARIABLES.iter().filter(|(_, variable)| variable.exists_on(self.on)).map(|&(known, _)| known);
            let unknown = || format!("unknown name `{name}`, expected one of {}", known.collect::<Vec<_>>().join(", "));
            return TYPE_NAMES.contains(&name).then_some(Type::Any).ok_or_else(unknown);
        };
        self.read.push((name.to_owned(), variable));
        Ok(match variable {
            Variable::Text(_) | Variable::Date | Variable::Prompt | Variable::Tool => Type::Text,
            Variable::Flag(_) => Type::Flag,
            Variable::Hour | Variable::Minute => Type::Number,
            Variable::Args => Type::Map,
            Variable::Recipients => Type::List(Box::new(Type::Text)),
            Variable::Typed => Type::Typed,
        })
    }

    fn field(&mut self, SelectExpr { operand, field, test }: &'a SelectExpr) -> Result<Type, String> {
        let found = match self.infer(&operand.expr)? {
            Type::Any | Type::Map => Type::Any,
            Type::Typed if field == "emails" => Type::List(Box::new(Type::Text)),
            _ => return Err(format!("{} has no field `{field}`", describe(&operand.expr))),
        };
        Ok(if *test { Type::Flag } else { found })
    }

    fn comprehension(&mut self, each: &'a ComprehensionExpr) -> Result<Type, String> {
        if Variable::named(&each.iter_var).is_some() {
            return Err(format!("`{}` has a meaning already; give the item another name", each.iter_var));
        }
        let (item, start) = (self.item_of(&each.iter_range.expr)?, self.infer(&each.accu_init.expr)?);
        self.locals.extend([(each.iter_var.as_str(), item), (each.accu_var.as_str(), start)]);
        let result = self.infer(&each.loop_step.expr).and(self.infer(&each.result.expr));
        self.locals.truncate(self.locals.len() - 2);
        result
    }

    fn item_of(&mut self, collection: &'a Expr) -> Result<Type, String> {
        match self.infer(collection)? {
            Type::List(item) => Ok(*item),
            Type::Any | Type::Map => Ok(Type::Any),
            other => Err(format!("{} is {}, where a list is needed", describe(collection), other.name())),
        }
    }

    fn call(&mut self, call: &'a CallExpr) -> Result<Type, String> {
        use operators::*;
        let args: Vec<_> = call.target.as_deref().into_iter().chain(&call.args).map(|arg| &arg.expr).collect();
        match (call.func_name.as_str(), &args[..]) {
            (LOGICAL_AND | LOGICAL_OR | LOGICAL_NOT | NOT_STRICTLY_FALSE, _) => {
                args.iter().try_for_each(|arg| self.expect(arg, &Type::Flag))?;
            }
            (EQUALS | NOT_EQUALS | LESS | LESS_EQUALS | GREATER | GREATER_EQUALS, &[left, right]) => {
                let other = self.infer(right)?;
                self.compare(left, &other)?;
            }
            (IN, &[item, Expr::List(list)]) => {
                self.infer(item)?;
                for element in &list.elements {
                    let other = self.infer(&element.expr)?;
                    self.compare(item, &other)?;
                }
            }
            (IN, &[item, collection]) => {
                let other = self.item_of(collection)?;
                self.compare(item, &other)?;
            }
            (CONDITIONAL, &[test, yes, no]) => {
                self.expect(test, &Type::Flag)?;
                let (yes, no) = (self.infer(yes)?, self.infer(no)?);
                return Ok(if yes == no { yes } else { Type::Any });
            }
            (INDEX, &[collection, index]) => return self.infer(index).and(self.item_of(collection)),
            (ADD, &[left, right]) => {
                let sum = self.infer(left)?;
                return self.expect(right, &sum).map(|()| sum);
            }
            (SUBSTRACT | MULTIPLY | DIVIDE | MODULO | NEGATE, _) => {
                return args.iter().try_for_each(|arg| self.expect(arg, &Type::Number)).map(|()| Type::Number);
            }
            (name, _) => return self.function(name, call.target.is_some(), &args),
        }
        Ok(Type::Flag)
    }

    fn compare(&mut self, expr: &'a Expr, other: &Type) -> Result<(), String> {
        match self.infer(expr)? {
            own if own.fits(other) => Ok(()),
            own => Err(format!("{} is {}, and is compared with {}", describe(expr), own.name(), other.name())),
        }
    }

    fn function(&mut self, name: &str, is_method: bool, args: &[&'a Expr]) -> Result<Type, String> {
        let declared = ENV.function(name).ok_or_else(|| format!("unknown function `{name}`"))?;
        let given = args.iter().map(|arg| self.infer(arg)).collect::<Result<Vec<_>, _>>()?;
        if let ("matches", Some(Constant::Text(pattern))) = (name, args.last().and_then(|arg| Constant::of(arg))) {
            Pattern::try_from(pattern.to_owned())?;
        }
        let mut results = declared.overloads().filter_map(|overload| {
            let fits = overload.is_member_function() == is_method
                && overload.arg_types().len() == given.len()
                && overload.arg_types().zip(&given).all(|(wanted, given)| given.fits(&wanted.into()));
            fits.then(|| Type::from(overload.result_type()))
        });
        let names = || given.iter().map(Type::name).collect::<Vec<_>>().join(" and ");
        let first = results.next().ok_or_else(|| format!("`{name}` cannot be applied to {}", names()))?;
        Ok(if results.all(|result| result == first) { first } else { Type::Any })
    }
}

impl Type {
    fn fits(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Any, _) | (_, Self::Any) => true,
            (Self::List(own), Self::List(other)) => own.fits(other),
            _ => self == other,
        }
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Any => "a value",
            Self::Flag => "true or false",
            Self::Number => "a number",
            Self::Text => "a string",
            Self::List(_) => "a list",
            Self::Map | Self::Typed => "a map",
        }
    }
}

impl From<&types::Type> for Type {
    fn from(declared: &types::Type) -> Self {
        match declared.kind() {
            Kind::Boolean => Self::Flag,
            Kind::Int | Kind::UInt | Kind::Double => Self::Number,
            Kind::String => Self::Text,
            Kind::List => Self::List(Box::new(Self::Any)),
            Kind::Map => Self::Map,
            _ => Self::Any,
        }
    }
}

/// Points to a part of the condition. A constant is not quoted, as it may be a text that the rule is there to guard.
fn describe(expr: &Expr) -> String {
    match expr {
        Expr::Ident(name) => format!("`{name}`"),
        Expr::Select(select) => format!("`{}`", select.field),
        Expr::Call(call) => format!("the result of `{}`", call.func_name.trim_matches('_')),
        Expr::Literal(_) => "a constant".to_owned(),
        _ => "a part".to_owned(),
    }
}
