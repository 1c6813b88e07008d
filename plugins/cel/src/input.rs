//! What an expression sees of one object: `object`, `oldObject`, `request` and `namespaceObject`.

use std::cell::{OnceCell, RefCell};

use cel_language::{Error as CelError, Outcome, Value};
use kubehook_sdk::admission::Request;
use kubehook_sdk::prelude::*;
use serde::Deserialize;
use serde_json::json;

use crate::{namespaces, split_api_version};

/// The user of the create that an audit stands for.
const AUDIT_USER: &str = "kubehook";

/// Each value is read when an expression first needs it.
pub struct Input<'a> {
    pub subject: &'a Object,
    object: OnceCell<Outcome>,
    old_object: OnceCell<Outcome>,
    request: OnceCell<Outcome>,
    namespace_object: OnceCell<Outcome>,
    /// A read from the host that failed, which fails the call and not the expression.
    failure: RefCell<Option<Error>>,
}

impl<'a> Input<'a> {
    pub fn new(subject: &'a Object) -> Self {
        Self {
            subject,
            object: OnceCell::new(),
            old_object: OnceCell::new(),
            request: OnceCell::new(),
            namespace_object: OnceCell::new(),
            failure: RefCell::default(),
        }
    }

    pub fn object(&self) -> Outcome {
        self.object.get_or_init(|| self.checked(self.subject.parse())).clone()
    }

    pub fn old_object(&self) -> Outcome {
        let read = || admission::old_object().map_or(Ok(Value::Null), |old| old.parse());
        self.old_object.get_or_init(|| self.checked(read())).clone()
    }

    pub fn request(&self) -> Outcome {
        let read = || Ok(Value::deserialize(request_json(self.subject, admission::request()?))?);
        self.request.get_or_init(|| self.checked(read())).clone()
    }

    pub fn namespace_object(&self) -> Outcome {
        self.namespace_object.get_or_init(|| self.read_namespace()).clone()
    }

    /// Fails if a read from the host has.
    pub fn finish(self) -> Result<()> {
        self.failure.into_inner().map_or(Ok(()), Err)
    }

    fn read_namespace(&self) -> Outcome {
        let Some(name) = self.subject.namespace() else { return Ok(Value::Null) };
        if !namespaces::is_granted() {
            return Err(CelError::Unsupported(namespaces::missing_grant()));
        }
        let missing =
            || CelError::Unsupported(format!("`namespaceObject` needs the Namespace {name}, which is missing"));
        self.checked(self.checked(namespaces::get(&name))?.ok_or_else(missing)?.parse())
    }

    fn checked<T>(&self, read: Result<T>) -> Outcome<T> {
        read.map_err(|error| CelError::Unsupported(self.failure.borrow_mut().get_or_insert(error).to_string()))
    }
}

/// An AdmissionRequest. As on the API server, it lacks the fields that are empty.
fn request_json(object: &Object, request: Option<Request>) -> serde_json::Value {
    let api_version = object.api_version();
    let (group, version) = split_api_version(&api_version);
    let kind = json!({"group": group, "version": version, "kind": object.kind()});
    let resource = json!({"group": group, "version": version, "resource": object.plural()});
    let is_update = request.as_ref().is_some_and(|request| request.operation == admission::Operation::Update);
    let subresource = request.as_ref().and_then(|request| request.subresource.as_deref());
    // The Namespace of a request for a Namespace is that object itself.
    let is_namespace = api_version == "v1" && object.kind() == "Namespace";
    without_empty_fields(json!({
        "kind": kind,
        "resource": resource,
        "subResource": subresource,
        "requestKind": kind,
        "requestResource": resource,
        "requestSubResource": subresource,
        "name": object.name(),
        "namespace": if is_namespace { Some(object.name()) } else { object.namespace() },
        "operation": if is_update { "UPDATE" } else { "CREATE" },
        "userInfo": user_json(request.as_ref()),
        "dryRun": request.as_ref().is_some_and(|request| request.dry_run),
        "options": {"apiVersion": "meta.k8s.io/v1", "kind": if is_update { "UpdateOptions" } else { "CreateOptions" }},
    }))
}

fn user_json(request: Option<&Request>) -> serde_json::Value {
    let mut user = request.map_or(json!({"username": AUDIT_USER}), |request| without_empty_fields(json!(request.user)));
    // A user of a real cluster is always in a group, and one of an audit or a test may be in none.
    if user["groups"].is_null() {
        user["groups"] = json!(["system:authenticated"]);
    }
    user
}

fn without_empty_fields(mut object: serde_json::Value) -> serde_json::Value {
    let empty = [json!(null), json!(""), json!([]), json!({})];
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !empty.contains(value)));
    object
}
