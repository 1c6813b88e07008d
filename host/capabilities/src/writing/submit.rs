//! Requests whose answer need not be an object: a create or an update of a subresource, and a review.

use std::sync::Arc;

use kubehook_cluster::subresource::{self, EVICTION, TOKEN};
use kubehook_cluster::{Action, DeleteOptions, ObjectKey, SourceError, Write};
use serde_json::{Value, json};

use super::{WriteRequest, honours_dry_run};
use crate::grants::Verb;
use crate::host_state::HostState;
use crate::problem::{self, Problem};

pub(super) const DRY_RUN_TOKEN: &str = "dry-run-token";

impl HostState {
    pub(super) async fn submit(&mut self, request: WriteRequest) -> Result<Value, Problem> {
        let delete_options = request.options.for_delete()?;
        let mut write = self.prepare_write(request).await?;
        if write.is_to(EVICTION) && delete_options != DeleteOptions::default() {
            let change = json!({"deleteOptions": delete_options.to_json()});
            write.action.body_mut().into_iter().for_each(|body| json_patch::merge(body, &change));
        }
        let depth = self.throttle(&write).await?;
        let answer = match self.context.authorizer.is_dry_run() {
            true => self.submit_dry_run(&mut write).await,
            false => self.submit_for_real(&write, depth).await,
        };
        let answer = answer.map_err(|error| self.write_failed(&write, error))?;
        if answer["kind"] == write.resource.kind.name() && !self.may_read(&write) {
            return write.identity_in(&answer).parse().map_err(Problem::unavailable);
        }
        Ok(answer)
    }

    pub(super) async fn send_review(&mut self, body: Value) -> Result<Value, Problem> {
        self.check_may_send()?;
        let text = |pointer: &str| body.pointer(pointer).and_then(Value::as_str);
        let kind = problem::kind(text("/apiVersion").unwrap_or_default(), text("/kind").unwrap_or_default())?;
        let not_a_review =
            || Problem::invalid(format!("{kind} is not a review, such as SubjectAccessReview or TokenReview"));
        let resource = subresource::review(&kind).ok_or_else(not_a_review)?;
        let namespace = text("/metadata/namespace").filter(|_| resource.namespaced);
        if resource.namespaced {
            problem::check_name(
                namespace.ok_or_else(|| Problem::invalid(format!("a {} needs a namespace", kind.name())))?,
            )?;
        }
        let key = ObjectKey::new(namespace, "");
        let authorizer = &self.context.authorizer;
        match namespace {
            Some(_) => authorizer.check(Verb::Create, &kind, None, &key),
            None => authorizer.check_outside_namespaces(Verb::Create, &kind),
        }
        .map_err(Problem::forbidden)?;
        let write = Write::new(Arc::new(resource), key, Action::Create(body), self.manager());
        self.wait_for_rate_limit().await;
        self.context.writer.submit(&write).await.map_err(|error| {
            let problem = Problem::from(error);
            Problem { message: format!("cannot create a {}: {}", kind.name(), problem.message), ..problem }
        })
    }

    async fn submit_for_real(&mut self, write: &Write, depth: u32) -> Result<Value, SourceError> {
        let writer = Arc::clone(&self.context.writer);
        if write.is_to(TOKEN) {
            let answer = writer.submit(write).await?;
            answer["status"]["token"].as_str().into_iter().for_each(|token| self.context.logger.add_token(token));
            return Ok(answer);
        }
        let send = async {
            let answer = writer.submit(write).await?;
            let written = matches!(write.action, Action::Update(_)).then(|| write.identity_in(&answer));
            Ok((answer, written.filter(|written| !written.version().is_empty())))
        };
        Ok(self.track(write, depth, send).await?.0)
    }

    async fn submit_dry_run(&mut self, write: &mut Write) -> Result<Value, SourceError> {
        write.dry_run = true;
        let answer = match write.action.body() {
            _ if honours_dry_run(write) => self.context.writer.submit(write).await?,
            _ if write.is_to(TOKEN) => {
                let expiry = self.context.informers.clock().timestamp();
                json!({"status": {"token": DRY_RUN_TOKEN, "expirationTimestamp": expiry}})
            }
            body => body.cloned().unwrap_or_default(),
        };
        self.show_body(write);
        Ok(answer)
    }
}
