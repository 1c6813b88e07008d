//! Finds the parameters that a binding refers to.

use std::time::Duration;

use kubehook_sdk::prelude::*;

use super::resources::{NotFoundAction, ParamKind, ParamRef};
use crate::checks::Decision;

/// A kind of parameters is subscribed to together with the objects, so its cache may sync a little later than theirs.
const SYNC_POLL: Duration = Duration::from_millis(20);
const MAX_SYNC_POLLS: usize = 100;

/// The cache of a policy's `paramKind`.
#[derive(Clone, PartialEq)]
pub struct ParamCache {
    pub subscription: String,
    pub is_namespaced: bool,
}

impl ParamKind {
    pub fn subscription_name(&self) -> String {
        format!("params:{}/{}", self.api_version, self.kind)
    }

    pub fn subscription(&self) -> Subscription {
        Subscription::new(&self.api_version, &self.kind).name(&self.subscription_name()).events([])
    }
}

impl ParamCache {
    /// The parameters for an object in `namespace`, or the decision that takes their place.
    pub fn find(&self, reference: &ParamRef, namespace: Option<String>) -> Result<Result<Vec<Object>, Decision>> {
        let misconfigured = |why: &str| Ok(Err(Decision::Fault(format!("failed to configure binding: {why}"))));
        let namespace = match Some(reference.namespace.clone()).filter(|named| !named.is_empty()) {
            Some(_) if !self.is_namespaced => {
                return misconfigured("paramRef.namespace must not be provided for a cluster-scoped `paramKind`");
            }
            named => named.or(namespace).filter(|_| self.is_namespaced),
        };
        if self.is_namespaced && namespace.is_none() {
            return misconfigured(
                "cannot use namespaced paramRef in policy binding that matches cluster-scoped resources",
            );
        }
        let key = Key { namespace, name: reference.name.clone() };
        let found = match &reference.selector {
            None if !key.name.is_empty() => once_synced(|| cache::get(&self.subscription, &key))?.into_iter().collect(),
            Some(selector) if key.name.is_empty() => {
                let selection = Selection::all().label_selector(&notations::selector_text(selector)?);
                let selection = key.namespace.iter().fold(selection, |selection, name| selection.namespace(name));
                once_synced(|| cache::list(&self.subscription, selection.clone()).collect::<Result<Vec<_>, _>>())?
            }
            _ => return misconfigured("one of name or selector must be provided"),
        };
        if !found.is_empty() {
            return Ok(Ok(found));
        }
        // A selector has no name, and any will tell whether the namespace is covered.
        let name = if key.name.is_empty() { "any".to_owned() } else { key.name };
        if !coverage::covers(&self.subscription, &Key { namespace: key.namespace, name }) {
            return Ok(Err(Decision::Undecided("its parameters are outside what the plugin may watch".to_owned())));
        }
        match reference.parameter_not_found_action {
            NotFoundAction::Allow => Ok(Ok(found)),
            NotFoundAction::Deny => {
                misconfigured("no params found for policy binding with `Deny` parameterNotFoundAction")
            }
        }
    }
}

fn once_synced<T>(read: impl Fn() -> Result<T, Problem>) -> Result<T, Problem> {
    for _ in 0..MAX_SYNC_POLLS {
        match read() {
            Err(Problem::Unavailable(_)) => std::thread::sleep(SYNC_POLL),
            result => return result,
        }
    }
    read()
}
