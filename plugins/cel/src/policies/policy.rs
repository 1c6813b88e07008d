//! One ValidatingAdmissionPolicy: its findings on an object, and on itself.
//!
//! A finding's rule is the policy's name, its category is the binding's name, and its message is the API server's.
//!
//! On the object:
//!
//! - A false validation is `fail` if the binding denies, and otherwise `warn`.
//! - A failed expression is `skip` with `failurePolicy: Ignore`. Otherwise it is `error` if the binding denies, and
//!   `warn` if not.
//! - Missing parameters under `Deny`, or a failed audit annotation, are `error`, or `skip` with
//!   `failurePolicy: Ignore`.
//! - An expression that passes a cost limit is `error`.
//! - An error on a Secret, or with a Secret as parameters, does not say why, since that could quote a value.
//!
//! On the policy:
//!
//! - An expression that does not compile, or uses `authorizer`, is `error` with its position. Each object gets it too.
//! - A matched kind, parameters or Namespaces that are not granted are `error`, with the grant to add.
//! - A policy with no binding is `warn`, and so is a binding with no policy.
//! - A policy that matches no create, or names a resource that is not served, is `skip`.

use std::collections::BTreeMap;

use cel_language::Value;
use kubehook_sdk::prelude::*;

use super::matching::Resource;
use super::plan::Plan;
use super::resources::{Action, BindingSpec, FailurePolicy, PolicySpec};
use crate::checks::{Checks, Decision};
use crate::input::Input;
use crate::namespaces;
use crate::rules::MAX_NAME_BYTES;

pub struct Policy {
    name: String,
    pub spec: PolicySpec,
    /// The compiled expressions, or why the policy cannot be evaluated.
    checks: Result<Checks, String>,
    pub bindings: BTreeMap<String, BindingSpec>,
    pub plan: Plan,
}

/// A name of an object as a finding's rule or category.
pub fn shortened(name: &str) -> String {
    let allowed = name.chars().map(|c| if c.is_ascii_alphanumeric() || "-.".contains(c) { c } else { '_' });
    allowed.take(MAX_NAME_BYTES).collect()
}

impl Policy {
    pub fn new(name: String, spec: Result<PolicySpec, String>) -> Self {
        let checks = spec.as_ref().map_err(String::clone).and_then(|spec| {
            Checks::compile(&spec.sources, spec.param_kind.is_some())
                .map_err(|error| format!("does not compile: spec.{error}"))
        });
        Self { name, spec: spec.unwrap_or_default(), checks, bindings: BTreeMap::new(), plan: Plan::default() }
    }

    /// Why the policy is not evaluated in full.
    pub fn problems(&self) -> Vec<String> {
        let mut matches =
            self.bindings.values().map(|binding| &binding.match_resources).chain([&self.spec.match_constraints]);
        let needs_namespaces = matches.any(|resources| resources.needs_namespaces())
            || self.checks.as_ref().is_ok_and(Checks::uses_namespace);
        let lacks_namespaces = needs_namespaces && !self.bindings.is_empty() && !namespaces::is_granted();
        let gaps = self.plan.gaps.iter().cloned();
        let gaps = gaps.chain(self.plan.params.clone().and_then(Result::err));
        let gaps = gaps.chain(lacks_namespaces.then(namespaces::missing_grant));
        let gaps = gaps.map(|gap| format!("policy `{}` is not fully evaluated: {gap}", self.name));
        self.unusable().into_iter().chain(gaps).collect()
    }

    /// The findings on the policy's own object.
    pub fn own_findings(&self) -> Vec<Finding> {
        let rule = &shortened(&self.name);
        let name = &self.name;
        let mut findings = Vec::from_iter(self.problems().iter().map(|problem| Finding::error(rule, problem)));
        let mut rules = self.spec.match_constraints.resource_rules.iter();
        if self.bindings.is_empty() {
            findings.push(Finding::warn(rule, format!("policy `{name}` has no binding, so it applies to nothing")));
        } else if self.checks.is_ok() && rules.all(|rule| rule.created_resources().next().is_none()) {
            findings.push(Finding::skip(
                rule,
                format!("policy `{name}` matches no create, so an audit cannot evaluate it"),
            ));
        }
        let unserved = self.plan.unserved.iter();
        findings.extend(
            unserved.map(|what| Finding::skip(rule, format!("policy `{name}` names {what}, which is not served"))),
        );
        findings
    }

    /// `resource` and `name` are those of the input's object.
    pub fn evaluate(&self, resource: Resource<'_>, name: &str, input: &Input<'_>, event: &Event) -> Result<()> {
        let object = input.subject;
        let constraints = &self.spec.match_constraints;
        if !constraints.covers(resource, Some(name)) || !constraints.selects(object)? {
            return Ok(());
        }
        for (binding_name, binding) in &self.bindings {
            if binding.match_resources.covers(resource, Some(name)) && binding.match_resources.selects(object)? {
                for decision in self.decide(binding, input)? {
                    event.report(self.finding(decision, binding).category(&shortened(binding_name)));
                }
            }
        }
        Ok(())
    }

    fn unusable(&self) -> Option<String> {
        self.checks.as_ref().err().map(|why| format!("policy `{}` {why}", self.name))
    }

    fn decide(&self, binding: &BindingSpec, input: &Input<'_>) -> Result<Vec<Decision>> {
        let checks = match &self.checks {
            Ok(checks) => checks,
            Err(why) => return Ok(vec![Decision::Undecided(format!("it {why}"))]),
        };
        let is_secret = |object: &Object| object.kind() == "Secret";
        let found = match (&self.plan.params, &binding.param_ref) {
            (Some(Ok(cache)), Some(reference)) => cache.find(reference, input.subject.namespace())?,
            (Some(Err(why)), Some(_)) => Err(Decision::Undecided(why.clone())),
            _ => return Ok(checks.evaluate(input, &Value::Null, is_secret(input.subject))),
        };
        let mut decisions = Vec::new();
        match found {
            Ok(all_params) => {
                for params in &all_params {
                    decisions.extend(checks.evaluate(
                        input,
                        &params.parse()?,
                        is_secret(input.subject) || is_secret(params),
                    ));
                }
            }
            Err(decision) => decisions.push(decision),
        }
        Ok(decisions)
    }

    fn finding(&self, decision: Decision, binding: &BindingSpec) -> Finding {
        let rule = &shortened(&self.name);
        let denies = binding.validation_actions.contains(&Action::Deny);
        let is_ignored = self.spec.failure_policy == FailurePolicy::Ignore;
        match decision {
            Decision::Failure(message) | Decision::Fault(message) if is_ignored => Finding::skip(rule, message),
            Decision::Violation(message) | Decision::Failure(message) if !denies => Finding::warn(rule, message),
            Decision::Violation(message) => Finding::fail(rule, message),
            Decision::Failure(message) | Decision::Fault(message) => Finding::error(rule, message),
            Decision::Undecided(why) => {
                Finding::error(rule, format!("policy `{}` cannot be evaluated: {why}", self.name))
            }
        }
    }
}
