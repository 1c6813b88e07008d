//! `kubehook explain`, the tests that it prints, and shadows.

mod calls;
mod secrets;
mod shadow;
mod standing;
mod test_files;

use kubehook_tests::{Cluster, Ended, Host, Namespace, Probe, Workspace, eventually};
use serde_json::{Value, json};

/// Asks one host about its plugins.
pub struct Explainer<'a> {
    pub workspace: &'a Workspace,
    pub probe: &'a Probe,
}

impl Explainer<'_> {
    pub fn run(&self, arguments: &str) -> Ended {
        self.workspace.run(&format!("explain {arguments} --addr {}", self.probe.address))
    }

    /// Waits until the JSON about `PLUGIN OBJECT` passes `is_wanted`.
    #[track_caller]
    pub fn until(&self, subject: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let (plugin, object) = subject.split_once(' ').unwrap();
        let path = format!("/explain?plugin={plugin}&object={object}");
        let ask = || serde_json::from_str(&self.probe.ask("GET", &path).1).ok();
        eventually(&format!("{subject} is explained as expected"), || ask().filter(&is_wanted))
    }

    /// Waits until some call has `wanted` at a JSON pointer, and returns that call.
    #[track_caller]
    pub fn call_with(&self, subject: &str, pointer: &str, wanted: impl Into<Value>) -> Value {
        let wanted = wanted.into();
        let find = |explained: &Value| {
            explained["calls"].as_array().unwrap().iter().find(|call| call.pointer(pointer) == Some(&wanted)).cloned()
        };
        find(&self.until(subject, |explained| find(explained).is_some())).unwrap()
    }

    /// Prints the test of `PLUGIN OBJECT`, and checks that it passes beside nothing but the module.
    #[track_caller]
    pub fn replay(&self, subject: &str) -> String {
        let text = self.run(&format!("{subject} --test")).expect(0, &[]).stdout;
        let ended = self.test(subject.split_once(' ').unwrap().0, &text);
        assert_eq!(ended.stdout.lines().last(), Some("1 passed, 0 failed"), "{}{}\n{text}", ended.stdout, ended.log);
        assert_eq!(text.lines().filter(|line| line.trim_start().starts_with('#')).count(), 1, "{text}");
        text
    }

    pub fn test(&self, plugin: &str, text: &str) -> Ended {
        let elsewhere = Workspace::default();
        elsewhere.save("recorded.test.yaml", text);
        let module = std::fs::read(self.workspace.path(&format!("plugins/{plugin}.wasm"))).unwrap();
        elsewhere.save(&format!("{plugin}.wasm"), module);
        elsewhere.run("test recorded.test.yaml")
    }
}

/// `puppet` on the ConfigMaps of one namespace that have the label `role=input`.
struct Puppet {
    namespace: Namespace,
    workspace: Workspace,
    host: Host,
    probe: Probe,
}

impl Puppet {
    const GRANTS: &str = r#"[
        {"apiVersion": "v1", "kind": "ConfigMap", "verbs": ["get", "list", "watch", "create", "patch", "delete"]},
        {"apiVersion": "v1", "kind": "Secret", "verbs": ["get", "list", "watch", "create", "patch"]},
        {"apiVersion": "v1", "kind": "Service", "verbs": ["get", "create", "patch"]},
        {"apiVersion": "v1", "kind": "Event", "verbs": ["create"]}
    ]"#;

    /// The usual settings, with `changes` merged in.
    fn settings(changes: &Value) -> String {
        let mut settings = json!({
            "subscriptions": [{"name": "inputs", "apiVersion": "v1", "kind": "ConfigMap", "labelSelector": "role=input"}],
            "allow": {"kubernetes": serde_json::from_str::<Value>(Self::GRANTS).unwrap()},
        });
        json_patch::merge(&mut settings, changes);
        settings.to_string()
    }

    fn start(changes: &Value) -> Self {
        Self::start_in(crate::namespace("explain"), changes)
    }

    fn start_in(namespace: Namespace, changes: &Value) -> Self {
        let workspace = Workspace::with("puppet", &Self::settings(changes));
        let arguments = format!("run plugins -n {namespace} {}", Probe::FLAG);
        let host = workspace.start_on(&Cluster::shared().kubeconfig("admin"), &arguments);
        host.line(json!({"call": "synced"}));
        Self { probe: Probe::of(&host), namespace, workspace, host }
    }

    fn explain(&self) -> Explainer<'_> {
        Explainer { workspace: &self.workspace, probe: &self.probe }
    }

    /// Applies an input whose add and update do `steps`, and returns it as `puppet KIND/NAMESPACE/NAME`.
    fn tell(&self, name: &str, steps: &Value) -> String {
        let annotations = json!({"on-add": steps.to_string(), "on-update": steps.to_string()});
        let metadata = json!({"name": name, "labels": {"role": "input"}, "annotations": annotations});
        self.namespace.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}));
        self.subject("ConfigMap", name)
    }

    fn subject(&self, kind: &str, name: &str) -> String {
        format!("puppet {kind}/{}/{name}", self.namespace)
    }

    fn object(&self, kind: &str, name: &str, fields: Value) -> Value {
        let mut object =
            json!({"apiVersion": "v1", "kind": kind, "metadata": {"namespace": self.namespace.name, "name": name}});
        json_patch::merge(&mut object, &fields);
        object
    }
}
