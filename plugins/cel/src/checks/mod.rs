//! The expressions of one policy or rule, and the API server's way to turn them into decisions and messages.

mod scope;

use cel_language::{Error as CelError, Outcome, Program, Value};
use serde::Deserialize;

use self::scope::{Declared, Scope};
use crate::input::Input;

/// The API server's limits on the cost of one evaluation of a policy.
const VALIDATION_BUDGET: u64 = 10_000_000;
const MATCH_CONDITION_BUDGET: u64 = 2_500_000;
const MAX_MESSAGE_BYTES: usize = 5 << 10;

/// The fields of a policy's `spec` that hold expressions.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Sources {
    pub match_conditions: Vec<Named>,
    pub variables: Vec<Named>,
    pub validations: Vec<ValidationSource>,
    pub audit_annotations: Vec<AuditAnnotation>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Named {
    name: String,
    expression: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ValidationSource {
    pub expression: String,
    pub message: String,
    pub message_expression: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AuditAnnotation {
    value_expression: String,
}

/// Why an object does not pass.
pub enum Decision {
    Violation(String),
    /// An expression failed as it would on the API server, where `failurePolicy` then applies.
    Failure(String),
    /// A failure for which the API server refuses the request, whatever the binding's actions are.
    Fault(String),
    /// An expression passed a cost limit, or needs what only the API server has.
    Undecided(String),
}

struct Expression {
    /// The expression's place in the policy, as in `validations[0].expression`.
    path: String,
    source: String,
    program: Program,
}

struct Validation {
    condition: Expression,
    message: String,
    message_expression: Option<Expression>,
}

/// Compiled [`Sources`].
pub struct Checks {
    match_conditions: Vec<Expression>,
    variables: Vec<(String, Expression)>,
    validations: Vec<Validation>,
    audit_annotations: Vec<Expression>,
}

impl Checks {
    /// The error has the path of the first expression that does not compile, and the position in it.
    pub fn compile(sources: &Sources, has_params: bool) -> Result<Self, String> {
        let mut declared = Declared::names(has_params);
        let compile = |path: String, source: &str, declared: &[String]| match Program::compile(source, declared) {
            Ok(program) => Ok(Expression { path, source: source.to_owned(), program }),
            Err(error) => Err(format!("{path}, {error}")),
        };
        let mut variables = Vec::new();
        for (index, Named { name, expression }) in sources.variables.iter().enumerate() {
            variables.push((name.clone(), compile(format!("variables[{index}].expression"), expression, &declared)?));
            declared.push(format!("variables.{name}"));
        }
        let compile = |path: String, source: &str| compile(path, source, &declared);
        let condition = |(index, condition): (usize, &Named)| {
            compile(format!("matchConditions[{index}].expression"), &condition.expression)
        };
        let validation = |(index, source): (usize, &ValidationSource)| {
            let message_expression = Some(&source.message_expression).filter(|text| !text.trim().is_empty());
            let path = |key: &str| format!("validations[{index}].{key}");
            Ok(Validation {
                condition: compile(path("expression"), &source.expression)?,
                message: source.message.trim().to_owned(),
                message_expression: message_expression
                    .map(|text| compile(path("messageExpression"), text))
                    .transpose()?,
            })
        };
        let annotation = |(index, annotation): (usize, &AuditAnnotation)| {
            compile(format!("auditAnnotations[{index}].valueExpression"), &annotation.value_expression)
        };
        Ok(Self {
            match_conditions: sources.match_conditions.iter().enumerate().map(condition).collect::<Result<_, _>>()?,
            validations: sources.validations.iter().enumerate().map(validation).collect::<Result<_, String>>()?,
            audit_annotations: sources
                .audit_annotations
                .iter()
                .enumerate()
                .map(annotation)
                .collect::<Result<_, _>>()?,
            variables,
        })
    }

    pub fn uses_namespace(&self) -> bool {
        self.expressions().any(|expression| expression.program.uses(Declared::NamespaceObject as usize))
    }

    /// Whether a verdict, and not only a message, rests on `request` or `oldObject`.
    pub fn judges_request(&self) -> bool {
        let uses = |name: Declared| self.validations.iter().any(|own| own.condition.program.uses(name as usize));
        uses(Declared::Request) || uses(Declared::OldObject)
    }

    /// `hides_details` keeps the values that an error may quote out of its message.
    pub fn evaluate(&self, input: &Input<'_>, params: &Value, hides_details: bool) -> Vec<Decision> {
        let scope = |budget| Scope::new(input, params, &self.variables, budget);
        let failed = |expression: &Expression, error| expression.failed(error, hides_details);
        if !self.match_conditions.is_empty() {
            let scope = scope(MATCH_CONDITION_BUDGET).without_namespace();
            let mut errors = Vec::new();
            for condition in &self.match_conditions {
                match as_condition(scope.evaluate(&condition.program)) {
                    Ok(true) => {}
                    Ok(false) => return Vec::new(),
                    Err(error) => errors.push(failed(condition, error)),
                }
            }
            if !errors.is_empty() {
                return vec![aggregate(errors)];
            }
        }
        let scope = scope(VALIDATION_BUDGET);
        let validate = |validation: &Validation| match as_condition(scope.evaluate(&validation.condition.program)) {
            Ok(true) => None,
            Ok(false) => Some(Decision::Violation(validation.message(&scope))),
            Err(error) => Some(failed(&validation.condition, error)),
        };
        // An audit has no audit log, but an annotation that fails refuses a request.
        let annotate = |annotation: &Expression| match failed(annotation, scope.evaluate(&annotation.program).err()?) {
            Decision::Failure(message) => Some(Decision::Fault(message)),
            other => Some(other),
        };
        self.validations.iter().filter_map(validate).chain(self.audit_annotations.iter().filter_map(annotate)).collect()
    }

    fn expressions(&self) -> impl Iterator<Item = &Expression> {
        let validations = self.validations.iter().flat_map(|own| own.message_expression.iter().chain([&own.condition]));
        let variables = self.variables.iter().map(|(_, expression)| expression);
        validations.chain(variables).chain(&self.audit_annotations)
    }
}

impl Expression {
    fn failed(&self, error: CelError, hides_details: bool) -> Decision {
        let message = |error: &str| format!("expression '{}' resulted in error: {error}", self.source);
        match error {
            CelError::Failed(_) if hides_details => Decision::Failure(message("(hidden, since it may quote a Secret)")),
            CelError::Failed(error) => Decision::Failure(message(&error)),
            _ => Decision::Undecided(format!("{}: {error}", self.path)),
        }
    }
}

impl Validation {
    fn message(&self, scope: &Scope<'_>) -> String {
        let computed = self.message_expression.as_ref().map(|expression| scope.evaluate(&expression.program));
        let is_usable = |text: &str| (1..=MAX_MESSAGE_BYTES).contains(&text.len()) && !text.contains('\n');
        match computed {
            Some(Ok(Value::String(text))) if is_usable(text.trim()) => text.trim().to_owned(),
            _ if !self.message.is_empty() => self.message.clone(),
            _ => format!("failed expression: {}", self.condition.source.trim()),
        }
    }
}

fn as_condition(outcome: Outcome) -> Outcome<bool> {
    match outcome? {
        Value::Bool(flag) => Ok(flag),
        other => {
            Err(CelError::Unsupported(format!("it must evaluate to a bool, and is of type {}", other.type_name())))
        }
    }
}

/// Joins the failures of several match conditions as the API server does.
fn aggregate(decisions: Vec<Decision>) -> Decision {
    let mut messages = Vec::new();
    for decision in decisions {
        match decision {
            Decision::Failure(message) if messages.contains(&message) => {}
            Decision::Failure(message) => messages.push(message),
            other => return other,
        }
    }
    Decision::Failure(if messages.len() == 1 { messages.concat() } else { format!("[{}]", messages.join(", ")) })
}
