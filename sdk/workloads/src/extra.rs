//! The kinds that a policy's `config.extraKinds` adds to its subscriptions.

use std::collections::BTreeSet;
use std::time::Duration;

use kubehook_sdk::prelude::*;
use serde::Deserialize;

use crate::WorkloadKind;
use crate::kind::{USUAL_TEMPLATE, template_subscription};

/// The start of the name of an added kind's subscription, and the name of the timer for optional kinds.
const KEY: &str = "extraKinds";
/// How often an optional kind is looked for while the cluster lacks it.
const RETRY: Duration = Duration::from_mins(1);

/// An entry of `config.extraKinds`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "{apiVersion: ..., kind: ...}")]
pub struct ExtraKind {
    api_version: String,
    kind: String,
    template: Option<String>,
    optional: Option<bool>,
}

impl ExtraKind {
    /// The JSON pointer to what has the Pod's `metadata` and `spec`.
    pub fn template(&self) -> &str {
        self.template.as_deref().unwrap_or(USUAL_TEMPLATE)
    }

    /// Caches the Pod template as [`WorkloadKind::subscription`] does.
    pub fn subscription(&self) -> Subscription {
        template_subscription(&self.api_version, &self.kind, self.template(), &[], &[])
    }

    /// Caches only metadata, for a kind that need not be a workload.
    pub fn metadata_subscription(&self) -> Subscription {
        let events = [EventKind::Add, EventKind::Update, EventKind::Resync];
        Subscription::new(&self.api_version, &self.kind).metadata_only().events(events)
    }

    fn is(&self, api_version: &str, kind: &str) -> bool {
        self.kind == kind && group(&self.api_version) == group(api_version)
    }

    fn subscription_name(&self) -> String {
        format!("{KEY}:{}.{}", self.kind, group(&self.api_version)).trim_end_matches('.').to_owned()
    }

    fn refusal(&self, why: &str) -> Error {
        Error::permanent(format!("bad `config.{KEY}`: {} {} {why}", self.api_version, self.kind))
    }

    fn check(&self) -> Result<()> {
        if WorkloadKind::ALL.iter().any(|built_in| self.is(built_in.api_version, built_in.name)) {
            return Err(self.refusal("is built in; `subscriptions` chooses among the built-in kinds"));
        }
        let template = self.template();
        if !template.is_empty() && !template.starts_with('/') || template.ends_with('/') || template.contains('*') {
            return Err(self.refusal("needs a `template` that is a JSON pointer with no `*`, such as /spec/template"));
        }
        Ok(())
    }
}

fn group(api_version: &str) -> &str {
    api_version.rsplit_once('/').map_or("", |(group, _)| group)
}

/// A policy's added kinds, and their subscriptions.
#[derive(Debug, Default)]
pub(crate) struct ExtraKinds {
    kinds: Vec<ExtraKind>,
    /// The optional kinds that the cluster lacks, with the subscriptions to open for them.
    missing: Vec<Subscription>,
}

impl ExtraKinds {
    pub fn open(kinds: Vec<ExtraKind>, subscription: fn(&ExtraKind) -> Subscription) -> Result<Self> {
        let current = subscriptions::current();
        let mut names = BTreeSet::new();
        let mut opened = BTreeSet::new();
        let mut missing = Vec::new();
        for extra in &kinds {
            extra.check()?;
            let name = extra.subscription_name();
            if !names.insert(name.clone()) {
                return Err(extra.refusal("is listed twice"));
            }
            if current.iter().any(|own| !own.dynamic && extra.is(&own.api_version, &own.kind)) {
                continue;
            }
            let ExtraKind { api_version, kind, optional, .. } = extra;
            if !coverage::may_watch(api_version, kind) {
                let grant = format!("{{apiVersion: {api_version}, kind: {kind}, verbs: [list, watch]}}");
                return Err(extra.refusal(&format!("is not granted\nto allow it, add {grant} under allow.kubernetes")));
            }
            let subscription = subscription(extra).name(&name);
            match subscriptions::subscribe(&subscription) {
                Ok(()) => drop(opened.insert(name)),
                // The host has logged that the kind is missing.
                Err(Problem::NotFound(_)) if *optional == Some(true) => missing.push(subscription),
                Err(Problem::NotFound(why)) => {
                    let way_out = "correct the entry, or give it `optional: true` if the kind may be absent";
                    return Err(Error::retry(format!("`config.{KEY}` cannot watch {kind}: {why}\n{way_out}")));
                }
                Err(problem @ Problem::Unavailable(_)) => return Err(problem.into()),
                Err(problem) => return Err(extra.refusal(&format!("cannot be watched: {problem}"))),
            }
        }
        // A subscription outlives the settings that it was opened for.
        for own in current.iter().filter(|own| own.dynamic && own.name.starts_with(KEY) && !opened.contains(&own.name))
        {
            subscriptions::unsubscribe(&own.name)?;
        }
        if !missing.is_empty() {
            schedule::every(KEY, RETRY)?;
        }
        Ok(Self { kinds, missing })
    }

    /// Subscribes to the optional kinds that have been installed, and returns whether there were any.
    pub fn open_missing(&mut self) -> Result<bool> {
        let mut missing = Vec::new();
        for subscription in &self.missing {
            match subscriptions::subscribe(subscription) {
                Err(Problem::NotFound(_)) => missing.push(subscription.clone()),
                result => result?,
            }
        }
        if missing.is_empty() {
            schedule::cancel(KEY)?;
        }
        let has_opened = missing.len() < self.missing.len();
        self.missing = missing;
        Ok(has_opened)
    }

    pub fn template(&self, api_version: &str, kind: &str) -> Option<&str> {
        self.kinds.iter().find(|extra| extra.is(api_version, kind)).map(ExtraKind::template)
    }
}
