//! One call that has ended, with all that it takes to make it again.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use kubehook_capabilities::transcript::{Topic, Transcript};
use kubehook_capabilities::{AdmissionRequest, Effects, Failure, Finding, FindingResult, Masker, Phase, without_data};
use kubehook_cluster::Object;
use kubehook_informer::{CallId, Change, Event};
use serde::{Deserialize, Serialize};

#[derive(Clone)]
pub struct PastCall {
    /// Counts the plugin's calls.
    pub sequence: u64,
    /// When the call ended.
    pub date: SystemTime,
    /// The label of the version that was called.
    pub module: Arc<str>,
    pub is_dry_run: bool,
    /// The item of the queue that the call was made for.
    pub item: Option<CallId>,
    pub attempt: u32,
    pub input: Input,
    pub outcome: Outcome,
    /// False if the host failed in its own steps around a call.
    pub was_called: bool,
    /// The backoff after a failure.
    pub retry_in: Option<Duration>,
    pub comparison: Option<Box<Comparison>>,
    /// The [generation](Masker::generation) of the secret values when the call was redacted.
    pub secrets_generation: u32,
}

/// The export that was called, and its arguments.
#[derive(Clone)]
pub enum Input {
    Event(Subject),
    Finalize(Subject),
    Review(Subject, Phase, Option<Arc<AdmissionRequest>>),
    Synced,
    Timer(String),
    /// An inbound request, which only a shadow is given.
    Request(Option<Arc<http::Request<Bytes>>>),
    /// `init` or `on-configure`, after which the configuration may differ.
    Setup,
}

/// An event, and the name of its subscription.
#[derive(Clone)]
pub struct Subject {
    pub subscription: Arc<str>,
    pub event: Event,
}

/// What a call did.
#[derive(Clone)]
pub struct Outcome {
    pub result: Result<(), Failure>,
    pub findings: Vec<Finding>,
    pub requeue_after: Option<Duration>,
    pub patch: Option<Box<str>>,
    pub response: Option<Box<http::Response<Bytes>>>,
    pub transcript: Option<Box<Transcript>>,
}

/// How a shadow's call compares with the live one.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// Whether the live call's record had every answer that the shadow needed.
    pub exact: bool,
    /// Empty if both did the same.
    pub differences: Vec<Difference>,
}

/// One thing that a shadow did otherwise.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// What differs: a write such as `apply Service/shop/web`, a request, `findings`, `outcome` and so on.
    pub about: String,
    /// A unified diff from the live version to the shadow.
    pub diff: String,
}

impl Input {
    pub fn subject(&self) -> Option<&Subject> {
        match self {
            Self::Event(subject) | Self::Finalize(subject) | Self::Review(subject, ..) => Some(subject),
            _ => None,
        }
    }

    pub fn object(&self) -> Option<&Object> {
        self.subject().map(|subject| &subject.event.object)
    }

    /// The version before an update, or before an update that is being admitted.
    pub fn old(&self) -> Option<&Object> {
        match self {
            Self::Review(_, _, request) => request.as_ref()?.old.as_ref(),
            _ => match &self.subject()?.event.change {
                Change::Update { old } => Some(old),
                _ => None,
            },
        }
    }

    pub fn handler(&self) -> &'static str {
        match self {
            Self::Event(subject) => subject.event.change.kind().as_str(),
            Self::Finalize(_) => "finalize",
            Self::Review(_, phase, _) => phase.as_str(),
            Self::Synced => "synced",
            Self::Timer(_) => "timer",
            Self::Request(_) => "request",
            Self::Setup => "init",
        }
    }

    /// The call's object, or the name of its timer.
    pub fn subject_text(&self) -> Option<String> {
        match self {
            Self::Timer(name) => Some(name.clone()),
            _ => self.object().map(ToString::to_string),
        }
    }

    fn redact(&mut self) {
        let old = self.object().filter(|object| object.kind().is_secret()).map(|_| self.old().cloned());
        let (event, request) = match self {
            Self::Event(subject) | Self::Finalize(subject) => (&mut subject.event, None),
            Self::Review(subject, _, request) => (&mut subject.event, request.as_mut()),
            Self::Request(request) => return *request = None,
            _ => return,
        };
        let Some(old) = old else { return };
        event.object = without_data(&event.object, old.as_ref());
        let old = old.map(|old| without_data(&old, None));
        match (request, &mut event.change, old) {
            (Some(request), _, old) => Arc::make_mut(request).old = old,
            (None, Change::Update { old: kept }, Some(old)) => *kept = old,
            _ => {}
        }
    }
}

impl Outcome {
    /// Takes the transcript out of `effects`, and copies what the host still needs.
    pub fn of(result: &Result<(), Failure>, effects: &mut Effects) -> Self {
        Self {
            result: result.clone(),
            findings: effects.findings.clone(),
            requeue_after: effects.requeue_after,
            patch: effects.patch.clone(),
            response: effects.response.clone(),
            transcript: effects.transcript.take(),
        }
    }

    pub fn failed(failure: Failure) -> Self {
        Self::of(&Err(failure), &mut Effects::default())
    }

    pub fn transcript(&self) -> &Transcript {
        static EMPTY: Transcript = Transcript::EMPTY;
        self.transcript.as_deref().unwrap_or(&EMPTY)
    }

    /// `is_about_secret` says that the call's object is a Secret.
    pub fn redact(&mut self, masker: &Masker, is_about_secret: bool) {
        self.response = None;
        if let Some(transcript) = &mut self.transcript {
            transcript.redact(masker);
        }
        if let Err(Failure::Retry(message) | Failure::Permanent(message) | Failure::Fault(message)) = &mut self.result {
            *message = masker.text(message);
        }
        if let Some(patch) = self.patch.as_mut().filter(|_| is_about_secret) {
            let mut operations = serde_json::from_str(patch).unwrap_or_default();
            kubehook_capabilities::mask_patched_data(&mut operations);
            *patch = operations.to_string().into();
        }
    }

    /// Whether the call changed or sent anything, or found a problem.
    pub fn has_acted(&self) -> bool {
        let is_problem = |finding: &Finding| finding.result < FindingResult::Skip;
        self.transcript().steps.iter().any(|step| !step.changes.is_empty() || step.topic == Topic::Request)
            || self.findings.iter().any(is_problem)
            || self.patch.as_deref().is_some_and(|patch| patch.len() > "[]".len())
    }

    fn size(&self) -> usize {
        let finding = |finding: &Finding| size_of::<Finding>() + finding.rule.len() + finding.message.len() + 64;
        self.findings.iter().map(finding).sum::<usize>()
            + self.result.as_ref().err().map_or(0, |failure| failure.message().len())
            + self.patch.as_deref().map_or(0, str::len)
            + self.response.as_ref().map_or(0, |response| response.body().len())
            + self.transcript.as_deref().map_or(0, Transcript::size)
    }
}

impl PastCall {
    /// Takes out Secrets' data and credentials.
    pub fn redact(&mut self, masker: &Masker) {
        self.input.redact();
        self.outcome.redact(masker, self.input.object().is_some_and(|object| object.kind().is_secret()));
        self.secrets_generation = masker.generation();
    }

    /// About how many bytes the call keeps alive. An object counts in full, even if a cache holds it too.
    pub fn size(&self) -> usize {
        let arguments = match &self.input {
            Input::Request(request) => request.as_ref().map_or(0, |request| request.body().len()),
            input => input.object().into_iter().chain(input.old()).map(Object::size).sum(),
        };
        let differences = self.comparison.iter().flat_map(|comparison| &comparison.differences);
        let differences: usize = differences.map(|difference| difference.about.len() + difference.diff.len()).sum();
        size_of::<Self>() + arguments + self.outcome.size() + differences
    }

    /// Keeps only what happened and how it ended, for a call that is too large to keep whole.
    pub fn shrink(&mut self) {
        if let Input::Event(subject) | Input::Finalize(subject) | Input::Review(subject, ..) = &mut self.input {
            subject.event.object = subject.event.object.to_identity();
            if let Change::Update { old } = &mut subject.event.change {
                *old = old.to_identity();
            }
        }
        if let Input::Review(_, _, Some(request)) = &mut self.input {
            Arc::make_mut(request).old = None;
        }
        self.outcome.findings.truncate(10);
        self.outcome.patch = None;
        self.outcome.transcript.get_or_insert_default().shrink();
    }

    pub fn has_differences(&self) -> bool {
        self.comparison.as_ref().is_some_and(|comparison| !comparison.differences.is_empty())
    }
}
