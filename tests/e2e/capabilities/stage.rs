//! A host that runs `puppet`, on the real API server or on manifest files.

use std::cell::Cell;

use kubehook_tests::{Cluster, Ended, Host, Workspace, component, eventually};
use serde_json::{Value, json};

use super::yaml;
use crate::{brief, namespace, only};

/// Two namespaces of a test's own, which are `$here` and `$there` in every text that it is given.
pub struct Stage {
    pub workspace: Workspace,
    pub here: String,
    pub there: String,
    pub is_real: bool,
    host: Option<Host>,
    orders: Cell<u32>,
}

impl Stage {
    pub fn real(settings: &str) -> Self {
        Self::new(["here", "there"].map(|prefix| namespace(prefix).name), true, settings)
    }

    pub fn in_memory(settings: &str) -> Self {
        let stage = Self::new(["here", "there"].map(str::to_owned), false, settings);
        stage.put("{apiVersion: v1, kind: Namespace, metadata: {name: $here}}");
        stage
    }

    pub fn both(settings: &str) -> [Self; 2] {
        [Self::in_memory(settings), Self::real(settings)]
    }

    fn new([here, there]: [String; 2], is_real: bool, settings: &str) -> Self {
        let stage = Self { workspace: Workspace::default(), here, there, is_real, host: None, orders: Cell::new(0) };
        stage.set(settings);
        stage.workspace.save("plugins/puppet.wasm", component("puppet"));
        stage
    }

    pub fn fill(&self, text: &str) -> String {
        text.replace("$here", &self.here).replace("$there", &self.there)
    }

    /// Saves the settings, with one more subscription, through which the puppet gets its orders.
    pub fn set(&self, settings: &str) {
        let mut settings = yaml(&self.fill(settings));
        let mut subscriptions = settings["subscriptions"].as_array().cloned().unwrap_or_default();
        subscriptions.push(json!({"name": "orders", "namespaces": [self.here], "events": ["add"]}));
        settings["subscriptions"] = subscriptions.into();
        // The defaults are too short for a busy machine.
        for section in ["limits", "http"] {
            if settings[section]["timeout"].is_null() {
                settings[section]["timeout"] = "80s".into();
            }
        }
        self.workspace.save("plugins/puppet.yaml", settings.to_string());
    }

    /// Saves the settings, and waits until they run.
    pub fn reload(&self, settings: &str) {
        let reloads = self.host().log().matches("`puppet` reloaded").count();
        self.set(settings);
        self.host().logged_times("`puppet` reloaded", reloads + 1);
    }

    /// Starts the host, and waits for nothing.
    pub fn launch(&mut self, flags: &str) {
        self.host = Some(self.spawn("admin", flags));
    }

    /// Starts the host, and waits until the puppet has handled what exists.
    #[track_caller]
    pub fn start(&mut self) {
        self.start_as("admin", "");
    }

    #[track_caller]
    pub fn start_as(&mut self, user: &str, flags: &str) {
        self.host.insert(self.spawn(user, flags)).line(json!({"call": "synced"}));
    }

    pub fn once(&self, flags: &str) -> Ended {
        self.spawn("admin", &format!("--once {flags}")).wait()
    }

    fn spawn(&self, user: &str, flags: &str) -> Host {
        let arguments = self.fill(&format!("run plugins {flags}"));
        match self.is_real {
            true => self.workspace.start_on(&Cluster::shared().kubeconfig(user), &arguments),
            false => self.workspace.start(&format!("{arguments} --from cluster")),
        }
    }

    /// Stops the host, and checks that the puppet never trapped.
    #[track_caller]
    pub fn stop(&mut self) -> Ended {
        let ended = self.host.take().unwrap().stop();
        assert!(!ended.log.contains("it aborted"), "{}", ended.log);
        ended
    }

    pub fn host(&self) -> &Host {
        self.host.as_ref().unwrap()
    }

    #[track_caller]
    pub fn logged(&self, message: &str) {
        self.host().logged(&self.fill(message));
    }

    /// Waits for a call that has these fields.
    #[track_caller]
    pub fn called(&self, fields: &str) -> Value {
        self.host().line(yaml(&self.fill(&format!("{{{fields}}}"))))
    }

    /// The calls for one subscription so far, as handler and name.
    pub fn calls(&self, subscription: &str) -> Vec<String> {
        brief(&only(&self.host().lines(), "subscription", subscription), "call name")
    }

    /// Applies an object. Unless it is a Namespace, it is in `$here` by default.
    #[track_caller]
    pub fn put(&self, object: &str) {
        self.put_value(yaml(&self.fill(object)));
    }

    /// Applies a ConfigMap with this `metadata`, and one key.
    #[track_caller]
    pub fn put_map(&self, metadata: &str, value: &str) {
        self.put(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{{metadata}}}, data: {{value: '{value}'}}}}"));
    }

    /// Applies a Secret with this `metadata`, and one key.
    #[track_caller]
    pub fn put_secret(&self, metadata: &str, value: &str) {
        self.put(&format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{{metadata}}}, stringData: {{value: '{value}'}}}}"
        ));
    }

    #[track_caller]
    fn put_value(&self, mut object: Value) {
        if object["kind"] != "Namespace" && object["metadata"]["namespace"].is_null() {
            object["metadata"]["namespace"] = self.here.clone().into();
        }
        let [api_version, kind, namespace, name] = ["/apiVersion", "/kind", "/metadata/namespace", "/metadata/name"]
            .map(|pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default());
        match self.is_real {
            true => drop(Cluster::shared().api().send("APPLY", &path(api_version, kind, namespace, name), &object)),
            false => self.workspace.save(&file(kind, namespace, name), object.to_string()),
        }
    }

    /// Deletes a ConfigMap in `$here`.
    #[track_caller]
    pub fn remove(&self, name: &str) {
        match self.is_real {
            true => {
                drop(Cluster::shared().api().send("DELETE", &path("v1", "ConfigMap", &self.here, name), &Value::Null))
            }
            false => self.workspace.remove(&file("ConfigMap", &self.here, name)),
        }
    }

    /// A ConfigMap in `$here` as the real server has it, or null.
    pub fn stored(&self, name: &str) -> Value {
        match Cluster::shared().api().try_send("GET", &path("v1", "ConfigMap", &self.here, name), &Value::Null) {
            Err(kube::Error::Api(status)) if status.code == 404 => Value::Null,
            other => other.unwrap(),
        }
    }

    /// Has the puppet take these steps in one call, and returns its answers.
    #[track_caller]
    pub fn ask(&self, steps: &[&str]) -> Vec<Value> {
        let steps: Value = steps.iter().map(|step| yaml(&self.fill(&format!("[{step}]")))).collect();
        let name = format!("order-{}", self.orders.replace(self.orders.get() + 1));
        let metadata = json!({"name": name, "annotations": {"on-add": steps.to_string()}});
        self.put_value(json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata}));
        self.host().line(json!({"subscription": "orders", "name": name}))["answers"].as_array().unwrap().clone()
    }

    /// The result of one step that must succeed.
    #[track_caller]
    pub fn get(&self, step: &str) -> Value {
        self.expect(&[(step, "ok")]).remove(0)["ok"].take()
    }

    /// Repeats a step until its answer is as wanted.
    #[track_caller]
    pub fn until(&self, step: &str, is_wanted: impl Fn(&Value) -> bool) {
        eventually(step, || is_wanted(&self.ask(&[step])[0]).then_some(()));
    }

    /// Like [`ask`](Self::ask), with how each step must end: `ok`, a problem's reason, or `=` and its result.
    #[track_caller]
    pub fn expect(&self, steps: &[(&str, &str)]) -> Vec<Value> {
        let answers = self.ask(&steps.iter().map(|(step, _)| *step).collect::<Vec<_>>());
        assert_eq!(answers.len(), steps.len());
        let is_wrong = |((_, wanted), answer): &(&(&str, &str), &Value)| match wanted.strip_prefix("= ") {
            Some(result) => answer.get("ok") != Some(&yaml(&self.fill(result))),
            None => answer["error"].as_str().unwrap_or("ok") != *wanted,
        };
        let wrong = steps.iter().zip(&answers).filter(is_wrong);
        let wrong: Vec<_> = wrong.map(|((step, wanted), answer)| format!("{step}: {wanted}, but {answer}")).collect();
        assert!(
            wrong.is_empty(),
            "on {}:\n{}\n{}",
            if self.is_real { "a server" } else { "files" },
            wrong.join("\n"),
            self.host().log()
        );
        answers
    }
}

fn path(api_version: &str, kind: &str, namespace: &str, name: &str) -> String {
    let root = if api_version.contains('/') { "apis" } else { "api" };
    format!("/{root}/{api_version}/namespaces/{namespace}/{}s/{name}", kind.to_lowercase())
}

fn file(kind: &str, namespace: &str, name: &str) -> String {
    format!("cluster/{kind}-{namespace}-{name}.json")
}
