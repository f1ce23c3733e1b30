//! A comparison of a variable with constants, which is what most of a condition is made of.

use cel::common::ast::{Expr, LiteralValue, operators};

use crate::variables::Variable;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Constant<'a> {
    Flag(bool),
    Number(f64),
    Text(&'a str),
}

pub struct Comparison<'a> {
    pub name: &'a str,
    pub variable: Variable,
    /// With the variable on its left. `in` counts as `==` with several constants.
    pub operator: &'a str,
    pub constants: Vec<Constant<'a>>,
}

/// Each operator, and the one that says the same of swapped operands.
const MIRRORED: [(&str, &str); 6] = [
    (operators::EQUALS, operators::EQUALS),
    (operators::NOT_EQUALS, operators::NOT_EQUALS),
    (operators::LESS, operators::GREATER),
    (operators::LESS_EQUALS, operators::GREATER_EQUALS),
    (operators::GREATER, operators::LESS),
    (operators::GREATER_EQUALS, operators::LESS_EQUALS),
];

impl<'a> Comparison<'a> {
    pub fn of(expr: &'a Expr) -> Option<Self> {
        let (name, operator, constants) = match expr {
            Expr::Ident(name) if let Some(Variable::Flag(_)) = Variable::named(name) => {
                (name, operators::EQUALS, vec![Constant::Flag(true)])
            }
            Expr::Call(call) if let [left, right] = &call.args[..] => {
                let known = MIRRORED.iter().find(|(operator, _)| *operator == call.func_name);
                match (&left.expr, &right.expr) {
                    (Expr::Ident(name), Expr::List(list)) if call.func_name == operators::IN => {
                        let constants = list.elements.iter().map(|item| Constant::of(&item.expr));
                        (name, operators::EQUALS, constants.collect::<Option<_>>()?)
                    }
                    (Expr::Ident(name), other) => (name, known?.0, vec![Constant::of(other)?]),
                    (other, Expr::Ident(name)) => (name, known?.1, vec![Constant::of(other)?]),
                    _ => return None,
                }
            }
            _ => return None,
        };
        Some(Self { name, variable: Variable::named(name)?, operator, constants })
    }

    pub fn is_equality(&self) -> bool {
        matches!(self.operator, operators::EQUALS | operators::NOT_EQUALS)
    }

    pub fn holds_for(&self, value: Constant) -> bool {
        self.constants.iter().any(|&constant| match self.operator {
            operators::EQUALS => value == constant,
            operators::NOT_EQUALS => value != constant,
            operators::LESS => value < constant,
            operators::LESS_EQUALS => value <= constant,
            operators::GREATER => value > constant,
            _ => value >= constant,
        })
    }
}

impl<'a> Constant<'a> {
    pub fn of(expr: &'a Expr) -> Option<Self> {
        let Expr::Literal(literal) = expr else { return None };
        match literal {
            LiteralValue::Boolean(flag) => Some(Self::Flag(*flag.inner())),
            LiteralValue::Int(number) => Some(Self::Number(*number.inner() as f64)),
            LiteralValue::UInt(number) => Some(Self::Number(*number.inner() as f64)),
            LiteralValue::Double(number) => Some(Self::Number(*number.inner())),
            LiteralValue::String(text) => Some(Self::Text(text.inner())),
            LiteralValue::Bytes(_) | LiteralValue::Null => None,
        }
    }

    pub fn text(self) -> Option<&'a str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}
