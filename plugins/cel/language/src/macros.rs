//! Compiles the macros, which are the calls that bind variables.

use cel::common::ast::{ComprehensionExpr, Expr, IdedExpr, LiteralValue, operators};

use crate::compile::{Compiled, Compiler};
use crate::node::{Binding, Loop, LoopKind, Node};

/// A comprehension as it is written.
struct Parts<'t> {
    kind: LoopKind,
    filter: Option<&'t IdedExpr>,
    body: &'t IdedExpr,
}

impl Compiler<'_> {
    /// Compiles `all`, `exists`, `exists_one`, `map` or `filter` with one variable, which the parser has expanded.
    pub fn standard_macro(&mut self, expanded: &ComprehensionExpr) -> Compiled {
        let variable = &expanded.iter_var;
        let parts =
            parts_of(expanded).ok_or_else(|| self.error_at(variable, "this macro is not supported".to_owned()))?;
        self.comprehension(&expanded.iter_range, &[variable], &parts)
    }

    /// Compiles a macro that the parser has taken for a method. Returns `None` if the call is a method.
    pub fn extension_macro(&mut self, name: &str, target: &IdedExpr, arguments: &[IdedExpr]) -> Compiled<Option<Node>> {
        let (kind, variables) = match (name, arguments) {
            ("optMap", [variable, body]) => {
                return self.binding(Binding::OptMap, name, [variable, target, body]).map(Some);
            }
            ("optFlatMap", [variable, body]) => {
                return self.binding(Binding::OptFlatMap, name, [variable, target, body]).map(Some);
            }
            ("sortBy", [_, _]) => (LoopKind::SortBy, 1),
            ("existsOne", [_, _]) => (LoopKind::ExistsOne, 1),
            ("all", [_, _, _]) => (LoopKind::All, 2),
            ("exists", [_, _, _]) => (LoopKind::Exists, 2),
            ("existsOne" | "exists_one", [_, _, _]) => (LoopKind::ExistsOne, 2),
            ("transformList", [_, _, _] | [_, _, _, _]) => (LoopKind::List, 2),
            ("transformMap", [_, _, _] | [_, _, _, _]) => (LoopKind::TransformMap, 2),
            ("transformMapEntry", [_, _, _] | [_, _, _, _]) => (LoopKind::TransformMapEntry, 2),
            _ => return Ok(None),
        };
        let (variables, expressions) = arguments.split_at(variables);
        let Some((body, filter)) = expressions.split_last() else { return Ok(None) };
        let variables = variables.iter().map(|variable| self.variable(name, variable)).collect::<Compiled<Vec<_>>>()?;
        self.comprehension(target, &variables, &Parts { kind, filter: filter.first(), body }).map(Some)
    }

    pub fn bind(&mut self, arguments: &[IdedExpr]) -> Compiled {
        match arguments {
            [variable, value, body] => self.binding(Binding::Plain, "cel.bind", [variable, value, body]),
            _ => Err(self.error_at("cel.bind", "`cel.bind` takes a name, a value and an expression".to_owned())),
        }
    }

    fn binding(&mut self, binding: Binding, name: &str, [variable, value, body]: [&IdedExpr; 3]) -> Compiled {
        let variable = self.variable(name, variable)?;
        Ok(Node::Bind {
            value: Box::new(self.compile(value)?),
            body: Box::new(self.compile_with(&[variable], body)?),
            binding,
        })
    }

    fn variable<'t>(&self, name: &str, tree: &'t IdedExpr) -> Compiled<&'t str> {
        match &tree.expr {
            Expr::Ident(variable) => Ok(variable),
            _ => Err(self.error_at(name, format!("a variable of `{name}` must be a simple name"))),
        }
    }

    fn comprehension(&mut self, range: &IdedExpr, variables: &[&str], parts: &Parts<'_>) -> Compiled {
        Ok(Node::Loop(Box::new(Loop {
            kind: parts.kind,
            range: self.compile(range)?,
            has_two_variables: variables.len() == 2,
            filter: parts.filter.map(|filter| self.compile_with(variables, filter)).transpose()?,
            body: self.compile_with(variables, parts.body)?,
        })))
    }
}

/// Recovers a macro from its expansion, whose step would copy the whole result for each element.
fn parts_of(expanded: &ComprehensionExpr) -> Option<Parts<'_>> {
    let step = &expanded.loop_step;
    let unfiltered = |kind, body| Some(Parts { kind, filter: None, body });
    match &expanded.accu_init.expr {
        Expr::Literal(LiteralValue::Boolean(start)) if **start => {
            unfiltered(LoopKind::All, operand(step, operators::LOGICAL_AND, 1)?)
        }
        Expr::Literal(LiteralValue::Boolean(_)) => {
            unfiltered(LoopKind::Exists, operand(step, operators::LOGICAL_OR, 1)?)
        }
        Expr::Literal(LiteralValue::Int(_)) => {
            unfiltered(LoopKind::ExistsOne, operand(step, operators::CONDITIONAL, 0)?)
        }
        _ => {
            let append = operand(step, operators::CONDITIONAL, 1).unwrap_or(step);
            let Expr::List(appended) = &operand(append, operators::ADD, 1)?.expr else { return None };
            let filter = operand(step, operators::CONDITIONAL, 0);
            Some(Parts { kind: LoopKind::List, filter, body: appended.elements.first()? })
        }
    }
}

fn operand<'t>(tree: &'t IdedExpr, operator: &str, index: usize) -> Option<&'t IdedExpr> {
    match &tree.expr {
        Expr::Call(call) if call.func_name == operator => call.args.get(index),
        _ => None,
    }
}
