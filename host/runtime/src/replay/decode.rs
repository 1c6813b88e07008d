//! Turns the `call` steps of one test into calls, in order.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderName, HeaderValue, StatusCode};
use kubehook_capabilities::transcript::{Answer, Reply, Step, Topic, Transcript};
use kubehook_capabilities::{AdmissionRequest, Operation, Phase, Problem};
use kubehook_cluster::{Decoder, Extent, Kind, Object, Projection, Resource};
use kubehook_informer::{Cause, Change, DeleteCause, Event};
use serde_json::Value;

use super::format::{AnswerEntry, CallStep, Handler, PARTIAL, ReviewRequest};
use crate::history::{Input, Subject};

/// The `error` of an answer that never comes.
pub(super) const NEVER: &str = "never";

pub(super) struct StepDecoder {
    resources: Vec<Arc<Resource>>,
    last_object: Option<Value>,
    /// The last answer to each read of an earlier call.
    earlier_reads: BTreeMap<String, Step>,
    /// What the clock shows.
    pub date: SystemTime,
}

/// One call, ready to make.
pub(super) struct DecodedCall {
    pub input: Input,
    pub attempt: u32,
    pub answers: Transcript,
    pub init_answers: Option<Transcript>,
}

/// Whether an answer to this question also holds for later calls. The key-value store keeps its own values.
pub(super) fn is_carried_over(question: &str) -> bool {
    let (verb, rest) = question.split_once(' ').unwrap_or_default();
    matches!(verb, "get" | "list" | "check") && !rest.starts_with("the state ")
}

impl StepDecoder {
    /// `resources` serve the kinds that are not built in.
    pub fn new(resources: Vec<Resource>, date: SystemTime) -> Self {
        let resources = resources.into_iter().chain(Resource::all_built_in()).map(Arc::new).collect();
        Self { resources, last_object: None, earlier_reads: BTreeMap::new(), date }
    }

    pub fn decode(&mut self, step: &CallStep) -> Result<DecodedCall, String> {
        let input = self.input(step)?;
        let mut answers = self.transcript(&step.answers)?;
        let own_reads: BTreeMap<_, _> = (answers.steps.iter().filter(|step| is_carried_over(&step.question)))
            .map(|step| (step.question.clone(), step.clone()))
            .collect();
        let earlier = self.earlier_reads.values().filter(|step| !own_reads.contains_key(&step.question));
        answers.steps.extend(earlier.cloned());
        self.earlier_reads.extend(own_reads);

        let parse_date = |text: &String| {
            humantime::parse_rfc3339(text)
                .map_err(|_| format!("{text:?} is not a date in UTC, such as 2030-01-01T00:00:00Z"))
        };
        answers.dates = step.clock.iter().map(parse_date).collect::<Result<_, _>>()?;
        self.date = answers.dates.last().copied().unwrap_or(self.date);
        let init_answers = (!step.init_answers.is_empty()).then(|| self.transcript(&step.init_answers)).transpose()?;
        Ok(DecodedCall { input, attempt: step.attempt.unwrap_or(1), answers, init_answers })
    }

    fn input(&mut self, step: &CallStep) -> Result<Input, String> {
        match step.handler {
            Handler::Synced => return Ok(Input::Synced),
            Handler::Timer => return Ok(Input::Timer(step.from.clone().ok_or("it needs the timer's name in `from`")?)),
            _ => {}
        }
        let json = match (&step.object, &step.patch, &self.last_object) {
            (Some(_), Some(_), _) => return Err("it has both `object` and `patch`".to_owned()),
            (Some(object), None, _) => object.clone(),
            (None, patch, Some(last)) => patch.as_ref().map_or_else(|| last.clone(), |patch| patched(last, patch)),
            (None, _, None) => return Err("the first call needs an `object`".to_owned()),
        };
        let object = self.object(&json)?;
        let previous = self.last_object.replace(json.clone());
        let old = || {
            let old = step.old.as_ref().map(|patch| patched(&json, patch)).or(previous);
            self.object(&old.ok_or("an update that is the first call needs `old`")?)
        };
        let subscription = step.from.as_deref().unwrap_or(&object.resource().plural).into();
        let delete = Change::Delete { final_state_unknown: step.final_state_unknown };
        let (change, request) = match (step.handler, &step.request) {
            (Handler::Validate | Handler::Mutate, Some(request)) => {
                let old = (request.operation == Operation::Update).then(old).transpose()?;
                let change =
                    if request.operation == Operation::Delete { delete } else { Change::Add { initial: false } };
                (change, Some(admission_request(request, old)))
            }
            (_, Some(_)) => return Err("only a `validate` or a `mutate` has a `request`".to_owned()),
            (Handler::Update, _) => (Change::Update { old: old()? }, None),
            (Handler::Delete, _) => (delete, None),
            (Handler::Resync, _) => (Change::Resync { cause: resync_cause(step.cause.as_deref())? }, None),
            (Handler::Finalize, _) if step.cause.is_some() => {
                (Change::Resync { cause: resync_cause(step.cause.as_deref())? }, None)
            }
            (Handler::Finalize, _) if step.final_state_unknown => (delete, None),
            _ => (Change::Add { initial: step.initial }, None),
        };
        let mut event = Event::new(change, object);
        event.merged = step.merged;
        let nonce = step.nonce.as_deref().map(|nonce| u64::from_str_radix(nonce, 16)).transpose();
        event.nonce = nonce.map_err(|_| "its `nonce` is not a hexadecimal number")?.unwrap_or(0);
        if step.handler == Handler::Delete {
            event.delete_cause = Some(delete_cause(step.cause.as_deref())?);
        }
        let subject = Subject { subscription, event };
        Ok(match step.handler {
            Handler::Finalize => Input::Finalize(subject),
            Handler::Validate => Input::Review(subject, Phase::Validate, request),
            Handler::Mutate => Input::Review(subject, Phase::Mutate, request),
            _ => Input::Event(subject),
        })
    }

    fn transcript(&self, entries: &[AnswerEntry]) -> Result<Transcript, String> {
        let step = |entry: &AnswerEntry| {
            let answer = self.answer(entry).map_err(|problem| format!("in the answer to `{}`: {problem}", entry.to))?;
            Ok(Step { answer, ..Step::new(Topic::Read, entry.to.clone()) })
        };
        Ok(Transcript { steps: entries.iter().map(step).collect::<Result<_, String>>()?, ..Transcript::EMPTY })
    }

    /// Decodes one answer. The keys that it uses depend on the question in `to`:
    ///
    /// - `get shop/web from services`, or the live `get Service/shop/web`: `object`, or no key if there is none.
    /// - `list services namespace=shop`, or the live `list v1 Service`: `objects` and `next`.
    /// - `get the state KEY`: `text` or `base64`, or no key.
    /// - `apply Service/shop/web` or `patch Database/shop/orders status`: `object` or `value`.
    /// - `POST https://hooks.example.com`: `status`, `headers` and `body`.
    /// - Any other question: `value`. Every question can also get `error` and `message`.
    fn answer(&self, entry: &AnswerEntry) -> Result<Option<Result<Answer, Problem>>, String> {
        let bytes = entry.base64.as_ref().map(|text| BASE64_STANDARD.decode(text)).transpose();
        let bytes = bytes.map_err(|error| format!("its `base64` cannot be read: {error}"))?;
        let answer = match entry {
            AnswerEntry { error: Some(reason), .. } if reason == NEVER => return Ok(None),
            AnswerEntry { error: Some(reason), message, .. } => return Ok(Some(Err(problem(reason, message)?))),
            AnswerEntry { object: Some(object), .. } => Answer::Object(self.object(object)?),
            AnswerEntry { objects: Some(objects), next, .. } => {
                Answer::Page(objects.iter().map(|object| self.object(object)).collect::<Result<_, _>>()?, next.clone())
            }
            AnswerEntry { status: Some(status), .. } => Answer::Reply(Box::new(reply(*status, entry, bytes)?)),
            AnswerEntry { text: Some(text), .. } => Answer::Bytes(text.clone().into()),
            AnswerEntry { value, .. } => {
                bytes.map_or_else(|| Answer::Json(value.clone().unwrap_or_default()), Answer::Bytes)
            }
        };
        Ok(Some(Ok(answer)))
    }

    fn object(&self, json: &Value) -> Result<Object, String> {
        let text = |field: &str| json[field].as_str().ok_or_else(|| format!("an object needs a string at `{field}`"));
        let kind = Kind::new(text("apiVersion")?, text("kind")?).map_err(|error| error.to_string())?;
        let unknown = || format!("the kind {kind} is not built in; add it under `kinds`");
        let resource = self.resources.iter().find(|resource| resource.kind == kind).ok_or_else(unknown)?;

        let mut json = json.clone();
        let mut take = |key: &str| json.as_object_mut().and_then(|fields| fields.remove(key));
        let extent = match take(PARTIAL).as_ref().map(Value::as_str) {
            None => Extent::Whole,
            Some(Some("identity")) => Extent::Identity,
            Some(Some("without-data")) => Extent::WithoutData,
            Some(_) => return Err(format!("`{PARTIAL}` is `identity` or `without-data`")),
        };
        if let Some(Value::Object(data)) = kind.is_secret().then(|| take("stringData")).flatten() {
            let encode =
                |(key, text): (String, Value)| (key, BASE64_STANDARD.encode(text.as_str().unwrap_or_default()));
            json_patch::merge(
                &mut json,
                &serde_json::json!({"data": BTreeMap::from_iter(data.into_iter().map(encode))}),
            );
        }
        let mut decoder = Decoder::new(Arc::clone(resource), Projection { keep: None, managed_fields: true });
        decoder.decode_part(&json.to_string(), extent).map_err(|error| format!("an object cannot be read: {error}"))
    }
}

pub(super) fn patched(json: &Value, patch: &Value) -> Value {
    let mut json = json.clone();
    json_patch::merge(&mut json, patch);
    json
}

fn admission_request(request: &ReviewRequest, old: Option<Object>) -> Arc<AdmissionRequest> {
    let ReviewRequest { operation, subresource, dry_run, user } = request.clone();
    Arc::new(AdmissionRequest { operation, subresource, dry_run, user, old })
}

fn resync_cause(name: Option<&str>) -> Result<Cause, String> {
    let Some(name) = name else { return Ok(Cause::Periodic) };
    let unknown = || format!("the `cause` of a resync is one of {}", Cause::ALL.map(Cause::as_str).join(", "));
    Cause::ALL.into_iter().find(|cause| cause.as_str() == name).ok_or_else(unknown)
}

fn delete_cause(name: Option<&str>) -> Result<DeleteCause, String> {
    match name {
        None => Ok(DeleteCause::Deleted),
        Some("unmatched") => Ok(DeleteCause::Unmatched),
        Some("unsubscribed") => Ok(DeleteCause::Unsubscribed),
        Some(_) => Err("the `cause` of a delete is `unmatched` or `unsubscribed`".to_owned()),
    }
}

fn problem(reason: &str, message: &Option<String>) -> Result<Problem, String> {
    let unknown = || format!("its `error` is `{NEVER}`, or one of {}", Problem::REASONS.join(", "));
    let reason = Problem::REASONS.into_iter().find(|known| *known == reason).ok_or_else(unknown)?;
    let message = message.clone().unwrap_or_else(|| "the test has this fail".to_owned());
    Ok(Problem { reason, message, detail: None, retry_after: Duration::ZERO })
}

fn reply(status: u16, entry: &AnswerEntry, bytes: Option<Vec<u8>>) -> Result<Reply, String> {
    let header = |(name, value): (&String, &String)| {
        let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        parsed.ok_or_else(|| format!("the header {name:?} has a name or a value that HTTP does not allow"))
    };
    Ok(Reply {
        status: StatusCode::from_u16(status).map_err(|_| format!("{status} is not an HTTP status"))?,
        headers: entry.headers.iter().map(header).collect::<Result<_, _>>()?,
        body: match &entry.body {
            None => bytes.map(Bytes::from).unwrap_or_default(),
            Some(Value::String(text)) => text.clone().into(),
            Some(json) => json.to_string().into(),
        },
    })
}
