//! The parts of an expression in which a comparison can stand.

use cel::common::ast::Expr;

macro_rules! operands {
    ($expr:expr, $($borrow:tt)+) => {
        match $expr {
            Expr::Call(call) => ($($borrow)+ call.args).into_iter().map(|arg| $($borrow)+ arg.expr).collect(),
            Expr::Comprehension(each) => vec![$($borrow)+ each.iter_range.expr, $($borrow)+ each.loop_step.expr],
            _ => Vec::new(),
        }
    };
}

pub fn operands(expr: &Expr) -> Vec<&Expr> {
    operands!(expr, &)
}

pub fn operands_mut(expr: &mut Expr) -> Vec<&mut Expr> {
    operands!(expr, &mut)
}
