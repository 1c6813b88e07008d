//! The interface through which the host changes a cluster.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use crate::{Object, ObjectKey, Reason, Resource, Source, SourceError};

/// A cluster that can be changed. An implementation repeats no request that may have taken effect.
#[async_trait]
pub trait Writer: Source {
    /// Makes one change, and returns the object after it. A delete returns none.
    async fn write(&self, write: &Write) -> Result<Option<Object>, SourceError>;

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
    /// Whether the write goes to the status subresource.
    pub status: bool,
    /// A UID precondition. If the object has another UID, the write fails as [`Reason::NotFound`].
    pub uid: Option<String>,
    /// A resourceVersion precondition. If the object has another version, the write fails as [`Reason::Conflict`].
    pub version: Option<String>,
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
    /// Deletes the object, once it has no finalizers.
    Delete {
        /// Whether the objects that it owns stay.
        orphan: bool,
    },
}

impl Action {
    /// `create`, `apply`, `patch` or `delete`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Create(_) => "create",
            Self::Apply { .. } => "apply",
            Self::Merge(_) | Self::JsonPatch(_) => "patch",
            Self::Delete { .. } => "delete",
        }
    }

    /// The object, or the part of one, that the action sends.
    pub fn body(&self) -> Option<&Value> {
        match self {
            Self::Create(body) | Self::Apply { body, .. } | Self::Merge(body) => Some(body),
            Self::JsonPatch(_) | Self::Delete { .. } => None,
        }
    }

    /// Like [`body`](Self::body), for changing it.
    pub fn body_mut(&mut self) -> Option<&mut Value> {
        match self {
            Self::Create(body) | Self::Apply { body, .. } | Self::Merge(body) => Some(body),
            Self::JsonPatch(_) | Self::Delete { .. } => None,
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
            status: false,
            uid: None,
            version: None,
            dry_run: false,
            mask: None,
        }
    }

    /// Returns an empty dry-run patch, which reads the object and needs only the right to patch it.
    #[must_use]
    pub fn as_noop_patch(&self) -> Self {
        let nothing = Action::Merge(Value::Object(serde_json::Map::new()));
        let write = Self::new(Arc::clone(&self.resource), self.key.clone(), nothing, Arc::clone(&self.manager));
        Self { status: self.status, dry_run: true, ..write }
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
        if let Action::Create(body) | Action::Apply { body, .. } = &mut action {
            body["apiVersion"] = self.resource.kind.api_version().into();
            body["kind"] = self.resource.kind.name().into();
            for (field, value) in [("namespace", self.key.namespace().unwrap_or_default()), ("name", self.key.name())] {
                if !value.is_empty() {
                    body["metadata"][field] = value.into();
                }
            }
        }
        Ok(action)
    }

    pub(crate) fn not_found(&self) -> SourceError {
        let kind = self.resource.kind.name();
        SourceError::new(Reason::NotFound, format!("{kind} {} does not exist, or is another of that name", self.key))
    }
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = if self.status { "the status of " } else { "" };
        write!(f, "{} {part}{} {}", self.action.name(), self.resource.kind.name(), self.key)
    }
}
