//! What a `*.test.yaml` file holds.
//!
//! The types take the type of their settings as `S`. A file is read once with [`Settings`], which
//! gives errors their lines and editors their schema, and once with [`RawSettings`], which can be merged.

mod entries;
mod expect;
mod located;
mod objects;
mod step;
mod stubs;
mod submit;
mod text;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use kubehook_cluster::yaml;
use kubehook_runtime::{ServedKind, Settings};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub use self::expect::Expect;
pub use self::located::Located;
pub use self::objects::{Body, Objects, Reference, in_default_namespace};
pub use self::step::Step;
pub use self::stubs::{ClusterReply, Post, Reply, WriteFault, bytes};
pub use self::submit::{Submit, Submitted};

/// Settings as they are written. A test's key replaces the file's, which replaces the plugin's own.
pub type RawSettings = Map<String, Value>;
/// The content of files, by the path at which the plugin sees each.
pub type Files = BTreeMap<PathBuf, String>;

/// The tests of one plugin: a file `NAME.test.yaml` of at most 4 MiB. YAML anchors and `<<` work.
///
/// An object is named `Kind/namespace/name`, or `Kind/name` if it is in `default` or in no namespace.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "TestFile")]
pub struct TestFile<S> {
    /// The plugin's name, after the path to its folder if that is another. By default `NAME.test.yaml` tests `NAME`.
    pub plugin: Option<PathBuf>,
    /// Settings for every test. Each top-level key replaces the one in the plugin's own settings file.
    pub settings: Option<S>,
    /// Custom kinds that the cluster serves without a CRD.
    #[serde(default)]
    pub kinds: Vec<Located<ServedKind>>,
    /// What exists before every test: objects, or paths of manifest files and folders.
    ///
    /// A namespace exists once an object is in it. No other does, not even `default`. A custom kind needs its CRD here,
    /// or an entry under `kinds`. An owner reference needs no `uid`, and its owner must exist. The cluster sets `uid`,
    /// `creationTimestamp` and defaults. In memory, a test's own objects are never refused for an unknown field or a
    /// wrong type.
    #[serde(default)]
    pub objects: Objects,
    /// The environment variables that `configFrom` reads. The real environment is never read.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// The tests. Each runs on a cluster and a host of its own.
    pub tests: Vec<Located<Test<S>>>,
}

/// One test: its starting state, and its steps.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Test")]
pub struct Test<S> {
    /// The test's name, which says what it shows.
    pub name: String,
    /// Settings for this test. Each top-level key replaces the one in the file's `settings`.
    pub settings: Option<S>,
    /// More objects that exist before the host starts.
    #[serde(default)]
    pub objects: Objects,
    /// More environment variables for `configFrom`.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// The text of the files that the granted folders start with, by the path at which the plugin sees each. Each
    /// folder in `allow.files` is a temporary folder, never the real one.
    #[serde(default)]
    pub files: Files,
    /// The time at which the test starts, in UTC.
    #[schemars(extend("default" = "2030-01-01T00:00:00Z"))]
    pub date: Option<Date>,
    /// Why the test cannot run on a real cluster, if its steps do not show that. `--cluster` then skips the test.
    pub memory_only: Option<String>,
    /// What happens, and what is expected, in order. A test must expect something.
    pub steps: Vec<Located<Step<S>>>,
}

impl TestFile<RawSettings> {
    pub fn parse(text: &str) -> Result<Self, yaml::Error> {
        only_document::<TestFile<Settings>>(text)?;
        only_document(text)
    }
}

fn only_document<T: DeserializeOwned>(text: &str) -> Result<T, yaml::Error> {
    let mut documents = yaml::documents::<Located<T>>(text)?.into_iter();
    let (line, problem) = match (documents.next(), documents.next()) {
        (Some(only), None) => return Ok(only.value),
        (None, _) => (None, "it is empty"),
        (_, Some(second)) => (Some(second.line), "a test file has one document; put more tests under `tests`"),
    };
    Err(yaml::Error { line, problem: problem.to_owned() })
}

/// A moment, in UTC.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Date(pub SystemTime);

impl TryFrom<String> for Date {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let invalid = |_| format!("{text:?} is not a date in UTC, such as 2030-01-01T00:00:00Z");
        humantime::parse_rfc3339(&text).map(Self).map_err(invalid)
    }
}

/// The JSON Schema of a plugin's settings file.
pub fn settings_schema() -> Value {
    schema_of::<Settings>()
}

/// The JSON Schema of a test file.
pub fn test_schema() -> Value {
    schema_of::<TestFile<Settings>>()
}

/// Draft 7 is the newest that every YAML editor knows.
fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(remove_null_default));
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// An editor would complete an optional key with its default, and the host refuses most keys that are null.
fn remove_null_default(schema: &mut Schema) {
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
}
