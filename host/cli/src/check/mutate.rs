//! Applies the mutating plugins to manifests, as admission would before any policy sees them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use kubehook_capabilities::{Finding, FindingResult, Operation, Phase, User};
use kubehook_cluster::manifests::Manifest;
use kubehook_cluster::{MemoryCluster, StorableObject};
use kubehook_runtime::{AdmissionEndpoint, PolicyResult, Review};
use serde_json::Value;

use super::audit::{Audit, Entry, counted};
use super::rounds::{Candidate, Round};

/// The longest that an API server waits for a webhook. So the plugin's own `limits.timeout` ends a call.
const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Mutators<'a> {
    /// The plugins, in the order of their webhooks.
    pub endpoints: Vec<Arc<AdmissionEndpoint>>,
    pub memory: &'a MemoryCluster,
}

/// What the plugins made of one object.
#[derive(Default)]
struct Mutation {
    /// The changed object, if any plugin has changed it.
    body: Option<Value>,
    changed_by: BTreeSet<String>,
    /// The plugins that failed, each with its error.
    errors: BTreeMap<String, String>,
}

impl Mutators<'_> {
    /// Replaces each object of `rounds` with its mutated form, and notes how many each plugin has changed.
    pub async fn apply(&self, rounds: &mut [Round], audit: &mut Audit) -> Result<()> {
        let mut counts = BTreeMap::<String, usize>::new();
        let mut stored = BTreeSet::new();
        for (address, equal) in rounds.iter_mut().flatten() {
            let Mutation { body, changed_by, errors } = self.mutate(&equal[0].object).await?;
            for plugin in changed_by {
                *counts.entry(plugin).or_default() += equal.len();
            }
            for (candidate, (plugin, error)) in
                equal.iter().flat_map(|one| errors.iter().map(move |error| (one, error)))
            {
                let finding = Finding::plugin_failed(&format!("it could not mutate the object: {error}"));
                audit.subjects[candidate.subject]
                    .entries
                    .push(Entry::new(plugin.as_str().into(), PolicyResult::of(finding)));
            }
            let is_first_of_its_name = stored.insert(address.clone());
            if let Some(body) = body {
                self.replace(equal, &body, audit)?;
                if is_first_of_its_name {
                    self.memory.store(&equal[0].object)?;
                }
            }
        }
        let note =
            |(plugin, count)| format!("`{plugin}` changed {} before the policies saw them", counted(count, "object"));
        audit.notes.extend(counts.into_iter().map(note));
        Ok(())
    }

    /// Calls each plugin as for a create. Like the API server, it calls one again if a later one changes the object.
    async fn mutate(&self, object: &StorableObject) -> Result<Mutation> {
        let mut mutation = Mutation::default();
        let mut json = object.json.to_string();
        let mut last_change = 0;
        for (index, endpoint) in self.endpoints.iter().enumerate() {
            if mutation.call(endpoint, object, &mut json).await? {
                last_change = index;
            }
        }
        for endpoint in &self.endpoints[..last_change] {
            mutation.call(endpoint, object, &mut json).await?;
        }
        Ok(mutation)
    }

    /// Gives the mutated object its defaults, and reports what an API server would now refuse in it.
    fn replace(&self, equal: &mut [Candidate], body: &Value, audit: &mut Audit) -> Result<()> {
        let location = audit.subjects[equal[0].subject].location.as_ref().context("a manifest has no location")?;
        let manifest = Manifest::new(equal[0].object.resource.kind.clone(), body, location.origin.clone());
        for admitted in self.memory.admit(vec![manifest]) {
            for candidate in &mut *equal {
                let entries = &mut audit.subjects[candidate.subject].entries;
                for problem in &admitted.problems {
                    if entries.iter().all(|known| known.finding().message != problem.message) {
                        let message = format!("after mutation, {}", problem.message);
                        entries.push(Entry::of_host(problem.rule, FindingResult::Error, &message));
                    }
                }
                if let Some(object) = &admitted.object {
                    candidate.object = object.clone();
                }
            }
        }
        Ok(())
    }
}

impl Mutation {
    /// Has one plugin change `json`, and returns whether it did.
    async fn call(&mut self, endpoint: &AdmissionEndpoint, object: &StorableObject, json: &mut String) -> Result<bool> {
        let review = Review {
            phase: Phase::Mutate,
            kind: object.resource.kind.clone(),
            namespace: object.key.namespace(),
            operation: Operation::Create,
            subresource: None,
            dry_run: true,
            user: User { username: "kubehook-check".to_owned(), ..User::default() },
            object: json,
            old: None,
            timeout: TIMEOUT,
        };
        // A plugin that has not loaded fails the whole check.
        let Ok(decision) = endpoint.review(&review).await else { return Ok(false) };
        self.errors.extend(decision.error.map(|error| (endpoint.name().to_owned(), error)));
        if decision.patch.is_empty() {
            return Ok(false);
        }
        let mut body: Value = serde_json::from_str(json)?;
        json_patch::patch(&mut body, &decision.patch)?;
        *json = body.to_string();
        self.body = Some(body);
        self.changed_by.insert(endpoint.name().to_owned());
        Ok(true)
    }
}
