//! Evaluates CEL: the ValidatingAdmissionPolicies that it finds, or the short rules of its `config`.

mod checks;
mod input;
mod namespaces;
mod policies;
mod rules;

use kubehook_sdk::prelude::*;
use serde::{Deserialize, Deserializer};

use crate::policies::Policies;
use crate::rules::{RuleSettings, Rules};

/// The events that have an object evaluated.
const EVALUATED: [EventKind; 3] = [EventKind::Add, EventKind::Update, EventKind::Resync];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    #[serde(default, deserialize_with = "listed")]
    rules: Option<Vec<RuleSettings>>,
}

/// A key with no value is an emptied list, and no request for the other mode.
fn listed<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<RuleSettings>>, D::Error> {
    Ok(Some(Option::deserialize(deserializer)?.unwrap_or_default()))
}

enum Cel {
    Policies(Policies),
    Rules(Rules),
}

impl Plugin for Cel {
    fn manifest() -> Manifest {
        Manifest::new("cel")
    }

    fn new(config: Config) -> Result<Self> {
        match config.parse::<Settings>()?.rules {
            Some(rules) => Rules::open(rules).map(Self::Rules),
            None => Policies::open().map(Self::Policies),
        }
    }

    fn on_change(&mut self, event: &Event, object: &Object) -> Result<()> {
        match self {
            Self::Policies(policies) => policies.on_change(event, object),
            Self::Rules(rules) => rules.evaluate(event, object),
        }
    }

    fn on_delete(&mut self, event: &Event, _: &Object) -> Result<()> {
        match self {
            Self::Policies(policies) => policies.on_edit(&event.subscription()),
            Self::Rules(_) => Ok(()),
        }
    }

    fn on_synced(&mut self) -> Result<()> {
        match self {
            Self::Policies(policies) => policies.on_synced(),
            Self::Rules(_) => Ok(()),
        }
    }

    fn on_timer(&mut self, _: &str) -> Result<()> {
        match self {
            Self::Policies(policies) => policies.on_timer(),
            Self::Rules(_) => Ok(()),
        }
    }
}

/// Ends the subscriptions that were opened at run time and are no longer wanted. They outlive a reload.
fn close_subscriptions_except(is_wanted: impl Fn(&str) -> bool) -> Result<()> {
    let unwanted = subscriptions::current().into_iter().filter(|own| own.dynamic && !is_wanted(&own.name));
    unwanted.into_iter().try_for_each(|own| Ok(subscriptions::unsubscribe(&own.name)?))
}

/// The group and the version.
fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// An entry for `allow.kubernetes`.
fn grant(api_version: &str, kind: &str) -> String {
    format!("{{apiVersion: {api_version}, kind: {kind}, verbs: [list, watch]}}")
}

kubehook_sdk::export!(Cel);
