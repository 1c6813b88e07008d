//! The interface through which the host changes a cluster.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};

use crate::subresource::{self, SubresourceRead};
use crate::{Object, ObjectKey, Reason, Resource, Source, SourceError};

/// A cluster that can be changed. An implementation repeats no request that may have taken effect.
#[async_trait]
pub trait Writer: Source {
    /// Makes one change, and returns the object after it. A delete returns none.
    ///
    /// A subresource that has a kind of its own gives only the object's identity.
    async fn write(&self, write: &Write) -> Result<Option<Object>, SourceError>;

    /// Sends a create or an update of a subresource, or a review, and returns the answer, which can be of any kind.
    async fn submit(&self, write: &Write) -> Result<Value, SourceError>;

    /// Returns the bytes of a subresource.
    async fn read_subresource(&self, read: &SubresourceRead) -> Result<Vec<u8>, SourceError>;

    /// Returns the same cluster, with every request made as `user`. A cluster that has no users ignores `user`.
    fn impersonating(&self, user: &str) -> Arc<dyn Writer>;
}

/// One change to one object. `Display` shows the verb and the object's name, and never content.
#[derive(Clone)]
#[non_exhaustive]
pub struct Write {
    /// The resource of the object.
    pub resource: Arc<Resource>,
    /// The object's key. The name is empty in a create by `generateName`.
    pub key: ObjectKey,
    /// The operation and its body.
    pub action: Action,
    /// The field manager.
    pub manager: Arc<str>,
    /// The subresource that the write goes to. `None` is the object itself.
    pub subresource: Option<String>,
    /// A UID precondition. If the object has another UID, the write fails as [`Reason::NotFound`].
    pub uid: Option<String>,
    /// A resourceVersion precondition. If the object has another version, the write fails as [`Reason::Conflict`].
    pub version: Option<String>,
    /// A version that the object had with that UID. It saves a read where a subresource ignores a UID precondition.
    pub seen_version: Option<String>,
    /// Whether the server only checks the write and returns what it would store.
    pub dry_run: bool,
    /// Applied to the server's warnings before they are logged, since those can quote the body.
    pub mask: Option<Mask>,
}

/// Hides the secret values in a text.
pub type Mask = Arc<dyn Fn(&str) -> String + Send + Sync>;

/// What a [`Write`] does.
#[derive(Clone)]
pub enum Action {
    /// Stores a new object.
    Create(Value),
    /// Server-side apply, which also creates.
    Apply {
        /// The fields that the manager wants.
        body: Value,
        /// Whether the apply takes fields from other managers. Otherwise it fails as [`Reason::Conflict`].
        force: bool,
    },
    /// A JSON merge patch (RFC 7386).
    Merge(Value),
    /// The operations of a JSON patch (RFC 6902).
    JsonPatch(Vec<Value>),
    /// A strategic merge patch, which only built-in kinds take.
    Strategic(Value),
    /// Replaces a subresource.
    Update(Value),
    /// Deletes the object, once it has no finalizers.
    Delete(DeleteOptions),
}

/// How an object is deleted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DeleteOptions {
    /// What becomes of the objects that it owns.
    pub propagation: Propagation,
    /// How many seconds a Pod has to stop. The default is the Pod's own.
    pub grace_period: Option<u32>,
}

/// What a delete does to the objects that the deleted one owns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub enum Propagation {
    /// They are deleted after it.
    #[default]
    Background,
    /// They are deleted before it.
    Foreground,
    /// They stay.
    Orphan,
}

impl DeleteOptions {
    /// The fields of Kubernetes' `DeleteOptions`.
    pub fn to_json(self) -> Value {
        let mut options = json!({"propagationPolicy": self.propagation});
        if let Some(seconds) = self.grace_period {
            options["gracePeriodSeconds"] = seconds.into();
        }
        options
    }
}

impl Action {
    /// A delete with the default options.
    pub const DELETE: Self = Self::Delete(DeleteOptions { propagation: Propagation::Background, grace_period: None });

    /// `create`, `apply`, `patch`, `update` or `delete`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Create(_) => "create",
            Self::Apply { .. } => "apply",
            Self::Merge(_) | Self::JsonPatch(_) | Self::Strategic(_) => "patch",
            Self::Update(_) => "update",
            Self::Delete(_) => "delete",
        }
    }

    /// The object, or the part of one, that the action sends.
    pub fn body(&self) -> Option<&Value> {
        match self {
            Self::Create(body)
            | Self::Apply { body, .. }
            | Self::Merge(body)
            | Self::Strategic(body)
            | Self::Update(body) => Some(body),
            Self::JsonPatch(_) | Self::Delete(_) => None,
        }
    }

    /// Like [`body`](Self::body), for changing it.
    pub fn body_mut(&mut self) -> Option<&mut Value> {
        match self {
            Self::Create(body)
            | Self::Apply { body, .. }
            | Self::Merge(body)
            | Self::Strategic(body)
            | Self::Update(body) => Some(body),
            Self::JsonPatch(_) | Self::Delete(_) => None,
        }
    }
}

impl Write {
    /// A write to the object itself, with no preconditions.
    pub fn new(resource: Arc<Resource>, key: ObjectKey, action: Action, manager: impl Into<Arc<str>>) -> Self {
        Self {
            resource,
            key,
            action,
            manager: manager.into(),
            subresource: None,
            seen_version: None,
            uid: None,
            version: None,
            dry_run: false,
            mask: None,
        }
    }

    /// Whether the write goes to this subresource.
    pub fn is_to(&self, subresource: &str) -> bool {
        self.subresource.as_deref() == Some(subresource)
    }

    /// Returns an empty dry-run patch, which reads the object and needs only the right to patch it.
    #[must_use]
    pub fn as_noop_patch(&self) -> Self {
        let nothing = Action::Merge(Value::Object(serde_json::Map::new()));
        let write = Self::new(Arc::clone(&self.resource), self.key.clone(), nothing, Arc::clone(&self.manager));
        Self { subresource: self.subresource.clone(), dry_run: true, ..write }
    }

    /// Refuses a body that is not shaped like an object, so that its metadata can be set.
    pub fn check_shape(&self) -> Result<(), SourceError> {
        let is_object = |body: &Value| body.is_object() && body.get("metadata").is_none_or(Value::is_object);
        if self.action.body().is_none_or(is_object) {
            return Ok(());
        }
        Err(SourceError::new(Reason::Invalid, "the body and its metadata must be JSON objects"))
    }

    /// The action, with the identity that the path implies written into its body.
    pub(crate) fn action_with_identity(&self) -> Result<Action, SourceError> {
        self.check_shape()?;
        let mut action = self.action.clone();
        if let Action::Create(body) | Action::Apply { body, .. } | Action::Update(body) = &mut action {
            // The body of an aggregated API's subresource can be of any kind, and need not have metadata.
            if self.subresource.as_deref().is_some_and(|name| !subresource::BUILT_IN.contains(&name)) {
                return Ok(action);
            }
            let kind = &self.resource.kind;
            let own_kind = self.subresource.as_deref().and_then(subresource::body_kind);
            let (api_version, kind) = own_kind.unwrap_or((kind.api_version(), kind.name()));
            body["apiVersion"] = api_version.into();
            body["kind"] = kind.into();
            for (field, value) in [("namespace", self.key.namespace().unwrap_or_default()), ("name", self.key.name())] {
                if !value.is_empty() {
                    body["metadata"][field] = value.into();
                }
            }
        }
        Ok(action)
    }

    /// The object's identity in the answer of a subresource, which may be of another kind.
    pub fn identity_in(&self, answer: &Value) -> Object {
        let text = |field: &str| answer["metadata"][field].as_str().unwrap_or_default();
        Object::from_identity(&self.resource, self.key.clone(), text("uid"), text("resourceVersion"))
    }

    pub(crate) fn not_found(&self) -> SourceError {
        let kind = self.resource.kind.name();
        SourceError::new(Reason::NotFound, format!("{kind} {} does not exist, or is another of that name", self.key))
    }
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = subresource::prefix(self.subresource.as_deref());
        write!(f, "{} {part}{} {}", self.action.name(), self.resource.kind.name(), self.key)
    }
}
