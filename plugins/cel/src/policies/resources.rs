//! The `spec` of a ValidatingAdmissionPolicy and of its binding.

use serde::Deserialize;

use super::matching::MatchResources;
use super::selector::Selector;
use crate::checks::Sources;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PolicySpec {
    pub match_constraints: MatchResources,
    pub param_kind: Option<ParamKind>,
    pub failure_policy: FailurePolicy,
    #[serde(flatten)]
    pub sources: Sources,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ParamKind {
    pub api_version: String,
    pub kind: String,
}

#[derive(Default, Deserialize, PartialEq)]
pub enum FailurePolicy {
    #[default]
    Fail,
    Ignore,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BindingSpec {
    pub policy_name: String,
    pub param_ref: Option<ParamRef>,
    #[serde(default)]
    pub match_resources: MatchResources,
    pub validation_actions: Vec<Action>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ParamRef {
    pub name: String,
    pub namespace: String,
    pub selector: Option<Selector>,
    pub parameter_not_found_action: NotFoundAction,
}

#[derive(Default, Deserialize, PartialEq)]
pub enum NotFoundAction {
    Allow,
    #[default]
    Deny,
}

#[derive(Deserialize, PartialEq)]
pub enum Action {
    Deny,
    Warn,
    Audit,
}
