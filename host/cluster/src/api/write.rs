//! A real API server as a [`Writer`].

use std::sync::Arc;

use async_trait::async_trait;
use http::{Method, header};
use serde_json::{Value, json};

use super::exchange::Exchange;
use super::{ApiServer, JSON, apply_body, collection_path, segment, wire};
use crate::subresource::{BINDING, EVICTION, SCALE, STATUS, SubresourceRead};
use crate::{Action, Decoder, Object, Projection, Reason, Resource, SourceError, Write, Writer};

/// How often a write is tried whose UID precondition is emulated with the version that was just read.
const MAX_PRECONDITION_ATTEMPTS: u32 = 5;

#[async_trait]
impl Writer for ApiServer {
    async fn write(&self, write: &Write) -> Result<Option<Object>, SourceError> {
        let is_custom = || Resource::built_in(&write.resource.kind).is_none();
        // An API server answers 500 to an apply of a custom resource's scale. That has one field, so a patch does the same.
        if let Action::Apply { body, .. } = &write.action
            && write.is_to(SCALE)
            && is_custom()
        {
            return self
                .write(&Write {
                    action: Action::Merge(json!({"spec": body.get("spec").unwrap_or(&json!({}))})),
                    ..write.clone()
                })
                .await;
        }
        // A custom resource's subresources ignore a UID precondition. A version that was read with that UID replaces it.
        let ignores_uid = (write.is_to(STATUS) || write.is_to(SCALE)) && write.uid.is_some() && is_custom();
        if !ignores_uid {
            let result = self.write_once(write).await;
            // A patch has its version checked before its UID, so a conflict may hide another object.
            let has_both =
                write.uid.is_some() && write.version.is_some() && !matches!(write.action, Action::Delete { .. });
            if has_both && result.as_ref().is_err_and(|error| error.reason == Reason::Conflict) {
                self.current_with_uid(write).await?;
            }
            return result;
        }
        let mut seen_version = write.seen_version.clone();
        if write.version.is_some() {
            let is_verified = seen_version == write.version;
            if !is_verified {
                self.current_with_uid(write).await?;
            }
            let result = self.write_once(write).await;
            if is_verified && result.as_ref().is_err_and(|error| error.reason == Reason::Conflict) {
                self.current_with_uid(write).await?;
            }
            return result;
        }
        let mut attempt = 1;
        loop {
            let seen = match seen_version.take() {
                Some(version) => version,
                None => self.current_with_uid(write).await?.version().to_owned(),
            };
            match self.write_once(&Write { version: Some(seen), ..write.clone() }).await {
                Err(error) if error.reason == Reason::Conflict && attempt < MAX_PRECONDITION_ATTEMPTS => {
                    attempt += 1;
                }
                result => return result,
            }
        }
    }

    async fn submit(&self, write: &Write) -> Result<Value, SourceError> {
        let answer = self.send_write(write).await?;
        if answer.is_empty() { Ok(json!({})) } else { serde_json::from_slice(&answer).map_err(wire::bad_response) }
    }

    async fn read_subresource(&self, read: &SubresourceRead) -> Result<Vec<u8>, SourceError> {
        let SubresourceRead { resource, key, subresource, parameters, limit } = read;
        let collection = collection_path(resource, key.namespace())?;
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
        let path = format!("{collection}/{}/{}?{query}", segment(key.name())?, segment(subresource)?);
        let body = self.open(Exchange::get(Some(resource), &path, "application/json, */*")).await?;
        self.read_until_past(body, *limit).await
    }

    fn impersonating(&self, user: &str) -> Arc<dyn Writer> {
        Arc::new(Self { impersonated: Some(user.to_owned()), ..self.clone() })
    }
}

impl ApiServer {
    /// Reads the current object, and fails unless it has the write's UID.
    async fn current_with_uid(&self, write: &Write) -> Result<Object, SourceError> {
        let current = self.write_once(&write.as_noop_patch()).await?;
        current.filter(|current| Some(current.uid()) == write.uid.as_deref()).ok_or_else(|| write.not_found())
    }

    async fn write_once(&self, write: &Write) -> Result<Option<Object>, SourceError> {
        let answer = self.send_write(write).await?;
        if matches!(write.action, Action::Delete(_)) {
            return Ok(None);
        }
        if write.subresource.is_some() && !write.is_to(STATUS) {
            let answer: Value = serde_json::from_slice(&answer).map_err(wire::bad_response)?;
            if answer["kind"] != write.resource.kind.name() {
                return Ok(Some(write.identity_in(&answer)));
            }
        }
        let mut decoder = Decoder::new(Arc::clone(&write.resource), Projection::default());
        decoder.decode(&wire::text(&answer)).map(Some).map_err(wire::bad_response)
    }

    async fn send_write(&self, write: &Write) -> Result<Vec<u8>, SourceError> {
        let (method, content_type, body) = encode(write)?;
        let request = http::Request::builder().method(method).uri(path(write)?);
        let request = request.header(header::ACCEPT, JSON).header(header::CONTENT_TYPE, content_type);
        let body =
            if matches!(write.action, Action::Apply { .. }) { apply_body::encode(&body) } else { body.to_string() };
        // A PodDisruptionBudget's `Retry-After` is about one Pod, and must not hold back the requests for others.
        let resource = Some(&*write.resource).filter(|_| !write.is_to(EVICTION));
        let exchange =
            Exchange { request, body: body.into_bytes(), resource, timeout: None, mask: write.mask.as_ref() };
        let (head, answer) = self.exchange(exchange).await?;
        let answer = self.read(&head, answer).await?;
        if !head.status.is_success() {
            return Err(refine_error(write, wire::response_error(&head, &answer), &answer));
        }
        Ok(answer)
    }
}

fn path(write: &Write) -> Result<String, SourceError> {
    let mut path = collection_path(&write.resource, write.key.namespace())?;
    if !matches!(write.action, Action::Create(_)) || write.subresource.is_some() {
        path = format!("{path}/{}", segment(write.key.name())?);
    }
    if let Some(subresource) = &write.subresource {
        path = format!("{path}/{}", segment(subresource)?);
    }
    if matches!(write.action, Action::Delete { .. }) {
        // A delete that has a body takes its options from there alone.
        return Ok(path);
    }
    let mut query = form_urlencoded::Serializer::new(String::new());
    query.append_pair("fieldManager", &write.manager).append_pair("fieldValidation", "Strict");
    query.extend_pairs(write.dry_run.then_some(("dryRun", "All")));
    query.extend_pairs(matches!(write.action, Action::Apply { force: true, .. }).then_some(("force", "true")));
    Ok(format!("{path}?{}", query.finish()))
}

/// The method, the content type and the body, with the preconditions in it.
fn encode(write: &Write) -> Result<(Method, &'static str, Value), SourceError> {
    let preconditions = [("uid", &write.uid), ("resourceVersion", &write.version)];
    let preconditions = preconditions.into_iter().filter_map(|(field, value)| Some((field, value.as_deref()?)));
    let with_preconditions = |mut body: Value| {
        preconditions.clone().for_each(|(field, value)| body["metadata"][field] = value.into());
        body
    };
    let delete_preconditions = json!({"uid": write.uid, "resourceVersion": write.version});
    Ok(match write.action_with_identity()? {
        Action::Create(mut body) if write.is_to(EVICTION) && preconditions.clone().next().is_some() => {
            json_patch::merge(&mut body, &json!({"deleteOptions": {"preconditions": delete_preconditions}}));
            (Method::POST, JSON, body)
        }
        Action::Create(body) if write.is_to(BINDING) => (Method::POST, JSON, with_preconditions(body)),
        Action::Update(body) => (Method::PUT, JSON, with_preconditions(body)),
        Action::Strategic(patch) => {
            (Method::PATCH, "application/strategic-merge-patch+json", with_preconditions(patch))
        }
        Action::Create(body) => (Method::POST, JSON, body),
        Action::Apply { body, .. } => (Method::PATCH, "application/apply-patch+yaml", with_preconditions(body)),
        Action::Merge(patch) => (Method::PATCH, "application/merge-patch+json", with_preconditions(patch)),
        Action::JsonPatch(mut operations) => {
            let set = |(field, value)| json!({"op": "add", "path": format!("/metadata/{field}"), "value": value});
            operations.extend(preconditions.map(set));
            (Method::PATCH, "application/json-patch+json", operations.into())
        }
        Action::Delete(options) => {
            let mut options = options.to_json();
            options["preconditions"] = delete_preconditions;
            options["dryRun"] = json!(write.dry_run.then_some(["All"]));
            (Method::DELETE, JSON, options)
        }
    })
}

fn refine_error(write: &Write, mut error: SourceError, answer: &[u8]) -> SourceError {
    let status: Value = serde_json::from_slice(answer).unwrap_or_default();
    let causes = status["details"]["causes"].as_array().into_iter().flatten();
    if causes.clone().any(|cause| cause["reason"] == "DisruptionBudget") {
        error.reason = Reason::Conflict;
        return error;
    }
    let fields: Vec<&str> = causes.filter_map(|cause| cause["field"].as_str()).collect();
    // Each verb reports a UID mismatch in its own way.
    let is_uid_mismatch = |uid: &String| match error.reason {
        Reason::Conflict => error.message.contains(uid),
        Reason::Invalid => fields.contains(&"metadata.uid"),
        _ => false,
    };
    if write.uid.as_ref().is_some_and(is_uid_mismatch) {
        return write.not_found();
    }
    if write.resource.kind.is_secret() {
        // The server's message can quote the whole Secret.
        let code = &status["code"];
        if let Some(denial) = wire::admission_denial(status["message"].as_str().unwrap_or_default()) {
            error.message = format!("the API server answered {code}: {denial}; the rest may quote the Secret");
        } else if matches!(error.reason, Reason::Invalid | Reason::Unavailable) {
            let place = if fields.is_empty() { String::new() } else { format!(" at {}", fields.join(", ")) };
            error.message = format!("the API server answered {code}{place}; the rest may quote the Secret");
        }
    }
    error
}
