//! The names that an expression may use, and their values in one evaluation of a policy.

use std::cell::{Cell, OnceCell};

use cel_language::{Activation, Error, Meter, Outcome, Program, Value};

use super::Expression;
use crate::input::Input;

/// The positions of the names that every policy has. Its variables follow them.
#[derive(Clone, Copy)]
pub enum Declared {
    Object,
    OldObject,
    Request,
    NamespaceObject,
    Params,
}

impl Declared {
    const ALL: [Self; 5] = [Self::Object, Self::OldObject, Self::Request, Self::NamespaceObject, Self::Params];

    pub fn names(has_params: bool) -> Vec<String> {
        // No expression can spell the empty name.
        let params = if has_params { "params" } else { "" };
        ["object", "oldObject", "request", "namespaceObject", params].map(str::to_owned).into()
    }
}

pub struct Scope<'a> {
    input: &'a Input<'a>,
    params: &'a Value,
    has_namespace: bool,
    variables: &'a [(String, Expression)],
    /// A variable is evaluated once, when it is first used.
    values: Vec<OnceCell<Outcome>>,
    /// What the expressions may still cost together. It is `None` once they have cost more.
    budget: Cell<Option<u64>>,
}

impl<'a> Scope<'a> {
    pub(super) fn new(
        input: &'a Input<'a>,
        params: &'a Value,
        variables: &'a [(String, Expression)],
        budget: u64,
    ) -> Self {
        let values = vec![OnceCell::new(); variables.len()];
        Self { input, params, has_namespace: true, variables, values, budget: Cell::new(Some(budget)) }
    }

    /// In a match condition, `namespaceObject` is null.
    pub fn without_namespace(self) -> Self {
        Self { has_namespace: false, ..self }
    }

    pub fn evaluate(&self, program: &Program) -> Outcome {
        let exhausted = || Error::Unsupported("the policy's expressions have run out of their cost budget".to_owned());
        self.budget.get().ok_or_else(exhausted)?;
        let mut meter = Meter::default();
        let outcome = program.evaluate(self, &mut meter);
        self.budget.update(|budget| budget?.checked_sub(meter.spent()));
        self.budget.get().ok_or_else(exhausted)?;
        outcome
    }

    fn variable(&self, index: usize) -> Outcome {
        let (name, expression) = &self.variables[index];
        let explain = |error| match error {
            Error::Failed(why) => Error::Failed(format!("composited variable \"{name}\" fails to evaluate: {why}")),
            other => Error::Unsupported(format!("variable `{name}`: {other}")),
        };
        self.values[index].get_or_init(|| self.evaluate(&expression.program).map_err(explain)).clone()
    }
}

impl Activation for Scope<'_> {
    fn value(&self, declared: usize) -> Outcome {
        match Declared::ALL.get(declared) {
            Some(Declared::Object) => self.input.object(),
            Some(Declared::OldObject) => self.input.old_object(),
            Some(Declared::Request) => self.input.request(),
            Some(Declared::NamespaceObject) if self.has_namespace => self.input.namespace_object(),
            Some(Declared::NamespaceObject) => Ok(Value::Null),
            Some(Declared::Params) => Ok(self.params.clone()),
            None => self.variable(declared - Declared::ALL.len()),
        }
    }
}
