//! Refuses a comparison, or several joined by `&&`, that no value of a variable satisfies.

use cel::common::ast::{Expr, operators};

use super::comparison::{Comparison, Constant};
use super::operands::operands;
use crate::variables::Variable;

pub fn check(expr: &Expr) -> Result<(), String> {
    if let Some(comparison) = Comparison::of(expr) {
        return check_alone(&comparison);
    }
    operands(expr).into_iter().try_for_each(check)?;
    if !matches!(expr, Expr::Call(call) if call.func_name == operators::LOGICAL_AND) {
        return Ok(());
    }
    let comparisons = comparisons_in(expr);
    for (at, Comparison { name, variable, .. }) in comparisons.iter().enumerate() {
        let of_variable = |comparison: &&Comparison| comparison.variable == *variable;
        let is_first = !comparisons[..at].iter().any(|earlier| of_variable(&earlier));
        let named = comparisons.iter().filter(of_variable).flat_map(|comparison| comparison.constants.iter().copied());
        let is_false = |value| evaluate(expr, *variable, value) == Some(false);
        if is_first && values(*variable, named).into_iter().all(is_false) {
            return Err(format!("no `{name}` meets all the parts that are joined by &&; write || for either"));
        }
    }
    Ok(())
}

fn check_alone(comparison @ Comparison { name, variable, constants, .. }: &Comparison) -> Result<(), String> {
    if constants.is_empty() {
        return Err(format!("`{name}` is never in an empty list"));
    }
    let Some(last) = last_value(*variable) else { return Ok(()) };
    let values = values(*variable, std::iter::empty());
    let can_hold = match comparison.is_equality() {
        true => constants.iter().all(|constant| values.contains(constant)),
        false => values.into_iter().any(|value| comparison.holds_for(value)),
    };
    if can_hold { Ok(()) } else { Err(format!("`{name}` is compared with a value beyond its range of 0 to {last}")) }
}

fn last_value(variable: Variable) -> Option<u8> {
    match variable {
        Variable::Hour => Some(23),
        Variable::Minute => Some(59),
        _ => None,
    }
}

/// All that the variable can be. For a text, that is each of the `named` ones, and one for all others.
fn values<'a>(variable: Variable, named: impl Iterator<Item = Constant<'a>>) -> Vec<Constant<'a>> {
    match (variable, last_value(variable)) {
        (_, Some(last)) => (0..=last).map(|number| Constant::Number(number.into())).collect(),
        (Variable::Flag(_), _) => vec![Constant::Flag(false), Constant::Flag(true)],
        _ => named.chain([Constant::Text("\0")]).collect(),
    }
}

fn comparisons_in(expr: &Expr) -> Vec<Comparison<'_>> {
    Comparison::of(expr).map_or_else(|| operands(expr).into_iter().flat_map(comparisons_in).collect(), |it| vec![it])
}

/// None if the answer depends on more than this variable's value.
fn evaluate(expr: &Expr, variable: Variable, value: Constant) -> Option<bool> {
    if let Some(comparison) = Comparison::of(expr) {
        // A pattern, a group or another spelling may match what a different text matches too.
        let is_loose = |text: &str| !comparison.is_equality() || text.contains(['*', ':', '/']);
        let is_exact = !comparison.constants.iter().filter_map(|constant| constant.text()).any(is_loose);
        return (comparison.variable == variable && is_exact).then(|| comparison.holds_for(value));
    }
    let Expr::Call(call) = expr else { return None };
    let parts = || call.args.iter().map(|arg| evaluate(&arg.expr, variable, value));
    let decided_by = |decisive: bool| {
        let parts: Vec<_> = parts().collect();
        if parts.contains(&Some(decisive)) { Some(decisive) } else { (!parts.contains(&None)).then_some(!decisive) }
    };
    match call.func_name.as_str() {
        operators::LOGICAL_AND => decided_by(false),
        operators::LOGICAL_OR => decided_by(true),
        operators::LOGICAL_NOT => parts().next()?.map(|holds| !holds),
        _ => None,
    }
}
