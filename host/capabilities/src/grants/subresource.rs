//! The name of a subresource, in a grant or a request.

use kubehook_cluster::subresource::{BUILT_IN, REFUSED};
use kubehook_cluster::{Kind, Resource, nearest};
use schemars::JsonSchema;
use serde::Deserialize;

const MAX_NAME_BYTES: usize = 63;

/// A part of an object that is granted on its own, such as `status`, `scale`, `eviction`, `log` or `token`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Subresource(String);

impl Subresource {
    /// The subresource's name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Refuses a name that no built-in kind has, if `kind` is built in.
    pub(crate) fn check_spelling(&self, kind: &Kind) -> Result<(), String> {
        if BUILT_IN.contains(&self.as_str()) || !Resource::all_built_in().any(|known| known.kind.same_objects(kind)) {
            return Ok(());
        }
        let hint = nearest(&self.0, BUILT_IN).map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
        Err(format!("a {} has no subresource `{}`{hint}", kind.name(), self.0))
    }
}

impl TryFrom<String> for Subresource {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let is_word = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
        if !is_word || !(1..=MAX_NAME_BYTES).contains(&name.len()) {
            return Err(format!("{name:.70?} is not the name of one subresource, such as status or scale"));
        }
        if REFUSED.contains(&name.as_str()) {
            return Err(format!(
                "no plugin can use the subresource `{name}`, which opens a connection to a Pod, a Service or a Node"
            ));
        }
        Ok(Self(name))
    }
}
