//! The `subresources` interface: reads of subresources, and the parsing of what `writing` submits.

use kubehook_cluster::subresource::{self, LOG, SubresourceRead};
use kubehook_cluster::{Action, Kind, MAX_OBJECT_BYTES, ObjectKey};
use serde::Deserialize;
use serde_json::{Value, json};

use super::writes::{body, targeted_request};
use crate::bindings::kubehook::plugin::subresources::{self, PodLog};
use crate::bindings::kubehook::plugin::types;
use crate::grants::{Subresource, Verb};
use crate::host_state::{HostResult, HostState};
use crate::problem::{self, Problem};
use crate::transcript::{Answer, Recordable};

const DEFAULT_LOG_LINES: u32 = 1000;
const MAX_LOG_BYTES: usize = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct LogOptions {
    container: Option<String>,
    tail_lines: Option<u32>,
    since_seconds: Option<u32>,
    previous: bool,
    timestamps: bool,
    limit_bytes: Option<usize>,
}

impl LogOptions {
    /// One byte more than `limit` is asked for, which shows whether the log is longer.
    fn into_parameters(self, limit: usize) -> Vec<(&'static str, String)> {
        let parameters = [
            ("container", self.container),
            ("tailLines", Some(self.tail_lines.unwrap_or(DEFAULT_LOG_LINES).to_string())),
            ("sinceSeconds", self.since_seconds.map(|seconds| seconds.to_string())),
            ("previous", self.previous.then(|| "true".to_owned())),
            ("timestamps", self.timestamps.then(|| "true".to_owned())),
            ("limitBytes", Some((limit + 1).to_string())),
        ];
        parameters.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}

impl Recordable for PodLog {
    fn to_answer(&self) -> Answer {
        Answer::Json(json!({"text": self.text, "truncated": self.truncated}))
    }

    fn from_answer(answer: Answer) -> Option<Self> {
        let log = Value::from_answer(answer)?;
        Some(Self { text: log["text"].as_str()?.to_owned(), truncated: log["truncated"] == true })
    }
}

impl subresources::Host for HostState {
    async fn get(&mut self, target: types::Target, subresource: String) -> HostResult<String> {
        let step =
            self.recorder.read(|| format!("get {}/{} {subresource}", target.kind, problem::key_text(&target.key)));
        self.note_unwatched_read();
        let json = step.answer(self.read_json(&target, subresource)).await;
        self.reply(json)
    }

    async fn read_log(&mut self, key: types::Key, options: String) -> HostResult<PodLog> {
        let step = self
            .recorder
            .read(|| format!("get Pod/{} log{}", problem::key_text(&key), problem::options_text(&options)));
        self.note_unwatched_read();
        let log = step.answer(self.read_pod_log(&key, &options)).await;
        self.reply(log)
    }

    async fn create(
        &mut self,
        target: types::Target,
        subresource: String,
        json: String,
        options: String,
    ) -> HostResult<String> {
        let answer = self.submit_json(&target, subresource, Action::Create, &json, &options).await;
        self.reply(answer)
    }

    async fn update(
        &mut self,
        target: types::Target,
        subresource: String,
        json: String,
        options: String,
    ) -> HostResult<String> {
        let answer = self.submit_json(&target, subresource, Action::Update, &json, &options).await;
        self.reply(answer)
    }

    async fn review(&mut self, json: String) -> HostResult<String> {
        self.note_unwatched_read();
        let answer = async { Ok(self.record_review(body(&json)?).await?.to_string()) }.await;
        self.reply(answer)
    }
}

impl HostState {
    async fn submit_json(
        &mut self,
        target: &types::Target,
        subresource: String,
        action: fn(Value) -> Action,
        json: &str,
        options: &str,
    ) -> Result<String, Problem> {
        let mut request = targeted_request(target, options, |_| Ok(action(body(json)?)))?;
        request.options.subresource = Some(Subresource::try_from(subresource).map_err(Problem::invalid)?);
        Ok(self.record_submit(request).await?.to_string())
    }

    async fn read_json(&mut self, target: &types::Target, subresource: String) -> Result<String, Problem> {
        let (kind, key) = problem::target(target)?;
        let subresource = Subresource::try_from(subresource).map_err(Problem::invalid)?;
        if kind.group().is_empty() && subresource.as_str() == LOG {
            return Err(Problem::invalid("a log is not JSON, and has a function of its own"));
        }
        let bytes = self.read(&kind, key, subresource.as_str(), Vec::new(), MAX_OBJECT_BYTES).await?;
        if bytes.len() > MAX_OBJECT_BYTES {
            return Err(Problem::invalid(format!(
                "a subresource cannot be larger than {} MiB",
                MAX_OBJECT_BYTES >> 20
            )));
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    async fn read_pod_log(&mut self, key: &types::Key, options: &str) -> Result<PodLog, Problem> {
        let options: LogOptions = problem::parse("options", options)?;
        let limit = options.limit_bytes.unwrap_or(MAX_LOG_BYTES);
        if !(1..=MAX_LOG_BYTES).contains(&limit) {
            return Err(Problem::invalid(format!("a log's `limitBytes` must be from 1 to {MAX_LOG_BYTES}")));
        }
        let pods = problem::kind("v1", "Pod")?;
        let bytes = self.read(&pods, problem::key(key)?, LOG, options.into_parameters(limit), limit).await?;
        let text = String::from_utf8_lossy(&bytes);
        Ok(PodLog { text: text[..text.floor_char_boundary(limit)].to_owned(), truncated: text.len() > limit })
    }

    async fn read(
        &mut self,
        kind: &Kind,
        key: ObjectKey,
        name: &str,
        parameters: Vec<(&'static str, String)>,
        limit: usize,
    ) -> Result<Vec<u8>, Problem> {
        self.check_may_send()?;
        self.context.authorizer.check(Verb::Get, kind, Some(name), &key).map_err(Problem::forbidden)?;
        let resource = self.resolve_scoped(kind, key.namespace()).await?;
        let read = SubresourceRead { resource, key, subresource: name.to_owned(), parameters, limit };
        self.context.writer.read_subresource(&read).await.map_err(|error| {
            let problem = Problem::from(error);
            let part = subresource::prefix(Some(name));
            Problem {
                message: format!("cannot get {part}{} {}: {}", kind.name(), read.key, problem.message),
                ..problem
            }
        })
    }
}
