//! Takes one request through admission, in the API server's order.
//!
//! The cluster makes each version of the object in a dry run, and the plugin is called directly. So a test registers
//! no webhook, and a real cluster need not reach this machine.

use std::time::Duration;

use json_patch::Patch;
use kubehook_capabilities::{Operation, Phase, User, make_patch};
use kubehook_cluster::{Action, Object, Write};
use kubehook_runtime::{AdmissionEndpoint, Decision, Review, Unanswered};
use serde_json::{Value, json};

use crate::fixture::TestClient;
use crate::format::Submit;
use crate::journal::Journal;

/// The longest that an API server waits for a webhook. So the plugin's own `limits.timeout` ends a call.
const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Submission<'a> {
    pub client: &'a TestClient,
    pub endpoint: &'a AdmissionEndpoint,
    pub journal: &'a Journal,
    pub submit: &'a Submit,
}

/// A request, and the object that it would replace or delete.
struct Pending {
    write: Write,
    operation: Operation,
    stored: Option<Object>,
}

impl Submission<'_> {
    /// Records the decision, and makes the write if it is allowed. Returns the message of a refusal.
    pub async fn run(&self, mut write: Write) -> Result<Option<String>, String> {
        write.subresource.clone_from(&self.submit.subresource);
        let stored = self.client.get(&write.resource, &write.key).await.map_err(|error| error.message)?;
        let operation = match (&write.action, &stored) {
            (Action::Delete(_), _) => Operation::Delete,
            (_, Some(_)) => Operation::Update,
            (_, None) => Operation::Create,
        };
        let mut pending = Pending { write, operation, stored };
        let mut object = self.preview(&pending).await?;
        let mut decision = self.review(Phase::Mutate, &pending, &object).await?;
        if !decision.patch.is_empty() {
            pending.write.action = with_patch(&pending, &object, &decision.patch)?;
            object = self.preview(&pending).await?;
            let again = self.review(Phase::Mutate, &pending, &object).await?.patch;
            if let Some(change) = again.first() {
                return Err(format!("the mutation is not idempotent: on its own result it changes {}", change.path()));
            }
        }
        if decision.denial.is_none() {
            let validation = self.review(Phase::Validate, &pending, &object).await?;
            decision.denial = validation.denial;
            decision.warnings.extend(validation.warnings);
        }
        self.record(&decision, &object);
        if decision.denial.is_none() && !self.submit.dry_run {
            self.client.write(&pending.write).await?;
        }
        Ok(decision.denial.map(|denial| denial.message))
    }

    /// The object as the cluster would store it, or for a delete as it is stored.
    async fn preview(&self, pending: &Pending) -> Result<Value, String> {
        let mut write = pending.write.clone();
        write.dry_run = true;
        let written = self.client.write(&write).await?;
        let object = if pending.operation == Operation::Delete { pending.stored.clone() } else { written };
        object.and_then(|object| object.parse().ok()).ok_or_else(|| format!("cannot {write}: there is no such object"))
    }

    async fn review(&self, phase: Phase, pending: &Pending, object: &Value) -> Result<Decision, String> {
        let Submit { user, groups, dry_run, subresource, .. } = self.submit;
        let review = Review {
            phase,
            kind: pending.write.resource.kind.clone(),
            namespace: pending.write.key.namespace(),
            operation: pending.operation,
            subresource: subresource.as_deref(),
            dry_run: *dry_run,
            user: User { username: user.clone(), groups: groups.clone(), ..User::default() },
            object: &object.to_string(),
            old: pending.stored.as_ref().filter(|_| pending.operation == Operation::Update).map(Object::json),
            timeout: TIMEOUT,
        };
        self.endpoint.review(&review).await.map_err(|unanswered| match unanswered {
            Unanswered::Off => "a `submit` needs `admission: {mode: enforce}` or `warn` in the settings".to_owned(),
            Unanswered::NotLoaded => "a `submit` needs a plugin that has loaded".to_owned(),
        })
    }

    fn record(&self, decision: &Decision, object: &Value) {
        let Decision { denial, warnings, patch, .. } = decision;
        let mut record = json!({"allowed": denial.is_none(), "warnings": warnings, "patch": patch, "object": object});
        let mut lines = Vec::new();
        if let Some(denial) = denial {
            record["message"] = denial.message.as_str().into();
            lines.extend(denial.message.lines().map(str::to_owned));
        }
        lines.extend(patch.iter().map(|change| format!("it changes {}", change.path())));
        lines.extend(warnings.iter().map(|warning| format!("warning: {warning}")));
        let text = if denial.is_some() { "the request is refused" } else { "the request is allowed" };
        self.journal.record_decision(text, &lines, record);
    }
}

/// The action that stores `previewed` with `patch`, in one write.
fn with_patch(pending: &Pending, previewed: &Value, patch: &Patch) -> Result<Action, String> {
    let patched = |object: &Value, patch: &Patch| {
        let mut object = object.clone();
        json_patch::patch(&mut object, patch).map(|()| object).map_err(|error| error.to_string())
    };
    let mutated = patched(previewed, patch)?;
    if let Some(stored) = &pending.stored {
        let changes = json_patch::diff(&stored.parse().map_err(|error| error.to_string())?, &mutated);
        return Ok(Action::JsonPatch(changes.iter().map(|change| json!(change)).collect()));
    }
    // A preview has values that a create must not bring, such as a UID or an allocated address.
    let body = pending.write.action.body().cloned().unwrap_or_default();
    let changes = make_patch(&body.to_string(), &previewed.to_string(), &mutated.to_string())?;
    patched(&body, &serde_json::from_str(&changes).map_err(|error| error.to_string())?).map(Action::Create)
}
