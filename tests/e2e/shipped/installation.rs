//! Plugins, set up as their READMEs say.

use std::fs;

use kubehook_tests::{Api, Cluster, Host, Workspace, eventually, in_repository};
use serde_json::{Value, json};

/// A plugin's example settings.
pub fn example(name: &str) -> String {
    fs::read_to_string(in_repository(&format!("plugins/{name}/{name}.yaml"))).unwrap()
}

pub struct Installation {
    pub api: Api,
    pub cluster: Cluster,
    pub workspace: Workspace,
}

impl Installation {
    /// A new cluster with these namespaces, and the roles for these plugins and settings.
    pub fn new(namespaces: &[&str], plugins: &[(&str, String)]) -> Self {
        let cluster = Cluster::start();
        let installation = Self { api: cluster.api(), cluster, workspace: Workspace::default() };
        namespaces.iter().for_each(|name| installation.add_namespace(name, json!({})));
        plugins.iter().for_each(|(name, settings)| installation.workspace.add(name, settings));
        installation.apply(&installation.workspace.run("rbac plugins --user limited").expect(0, &[]).stdout);
        installation
    }

    pub fn run(&self, flags: &str) -> Host {
        self.workspace.start_on(&self.cluster.kubeconfig("limited"), &format!("run plugins {flags}"))
    }

    #[track_caller]
    pub fn add_namespace(&self, name: &str, labels: Value) {
        self.api.send("POST", "/api/v1/namespaces", &json!({"metadata": {"name": name, "labels": labels}}));
    }

    #[track_caller]
    pub fn apply(&self, yaml: &str) {
        self.cluster.kubectl("apply --server-side --force-conflicts --validate=false -f -", format!("---\n{yaml}"));
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &str) -> String {
        self.cluster.kubectl(arguments, "")
    }

    /// `None` if the object does not exist.
    #[track_caller]
    pub fn find(&self, path: &str) -> Option<Value> {
        match self.api.try_send("GET", path, &Value::Null) {
            Err(kube::Error::Api(status)) if status.code == 404 => None,
            other => Some(other.unwrap()),
        }
    }

    /// Waits until the object has `value` at `pointer`, and returns the object.
    #[track_caller]
    pub fn until(&self, path: &str, pointer: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        eventually(&format!("{path} has {value} at {pointer}"), || {
            self.find(path).filter(|object| object.pointer(pointer) == Some(&value))
        })
    }

    #[track_caller]
    pub fn until_gone(&self, path: &str) {
        eventually(&format!("{path} is gone"), || self.find(path).is_none().then_some(()));
    }

    /// Waits until `kubectl describe` shows `text`.
    #[track_caller]
    pub fn until_described(&self, object: &str, text: &str) {
        eventually(&format!("{object} is described with {text:?}"), || {
            self.kubectl(&format!("describe {object}")).contains(text).then_some(())
        });
    }
}
