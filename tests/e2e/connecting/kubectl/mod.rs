//! Gives kubectl and kubehook the same files and environment. The audit log shows as whom each has connected.

mod files;
mod network;
mod users;

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use base64::prelude::{BASE64_STANDARD, Engine};
use kubehook_tests::{Host, Workspace, eventually, in_repository, tool};
use serde_json::{Value, json};

use super::lab::Lab;
use super::proxy::ForwardProxy;

/// The outcome of a program that does not get its list.
const FAILS: &str = "fails";
const ADMIN: &str = "admin";

/// A case's name, the outcome that both programs must have, and what it changes.
type Row<'a> = (&'a str, &'a str, &'a dyn Fn(&mut Case));

/// Unless a row changes it, `KUBECONFIG` names `etc/config`, whose one context connects as `admin`.
struct Case {
    lab: &'static Lab,
    workspace: Workspace,
    cluster: Value,
    user: Value,
    context: Value,
    variables: Vec<(&'static str, String)>,
    flags: &'static str,
    proxy: Option<ForwardProxy>,
}

impl Case {
    fn new() -> Self {
        let lab = Lab::shared();
        let server = format!("https://127.0.0.1:{}", lab.cluster.port());
        Self {
            lab,
            workspace: Workspace::default(),
            cluster: json!({"server": server, "certificate-authority-data": base64(&lab.server_authority())}),
            user: json!({"token": lab.admin_token()}),
            context: json!({"cluster": "lab", "user": "me"}),
            variables: vec![("KUBECONFIG", "etc/config".to_owned()), ("PATH", "/usr/bin:/bin".to_owned())],
            flags: "",
            proxy: None,
        }
    }

    fn kubeconfig(&self) -> Value {
        json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "main",
            "clusters": [{"name": "lab", "cluster": self.cluster}],
            "users": [{"name": "me", "user": self.user}],
            "contexts": [{"name": "main", "context": self.context}],
        })
    }

    fn save(&self, path: &str, content: impl ToString) {
        self.workspace.save(path, content.to_string());
    }

    fn set(&mut self, variable: &'static str, value: impl ToString) {
        self.variables.push((variable, value.to_string()));
    }

    /// Who listed, in which namespace unless that is `default`, and through what proxy. Then the program's log.
    fn outcome(&self, mut program: Command, arguments: &str) -> (String, String) {
        static RUNS: AtomicUsize = AtomicUsize::new(0);
        let label = format!("run-{}-x", RUNS.fetch_add(1, Relaxed));
        program.args(format!("{arguments} -l {label} {}", self.flags).split_whitespace());
        program.current_dir(self.workspace.path("")).env_clear().env("HOME", self.workspace.path(""));
        let mut child = Host::piped(program.envs(self.variables.clone()));
        drop(child.stdin.take());
        let ended = Host::collect(child).wait();
        let requests = self.proxy.as_ref().map(ForwardProxy::take_requests).unwrap_or_default();
        if ended.code != Some(0) {
            return (FAILS.to_owned(), ended.log);
        }
        let mut outcome = describe(&eventually("the list is audited", || self.lab.audited(&label)));
        if let Some(request) = requests.first() {
            let without_target = request.split(' ').enumerate().filter(|(index, _)| *index != 1).map(|(_, word)| word);
            outcome += &format!(" by {}", without_target.collect::<Vec<_>>().join(" "));
        }
        (outcome, ended.log)
    }
}

fn describe(entry: &Value) -> String {
    let mut text = entry["user"]["username"].as_str().unwrap().to_owned();
    if let Some(user) = entry["impersonatedUser"].as_object() {
        let mut details: Vec<_> = user.iter().map(|(key, value)| format!("{key}={value}").replace('"', "")).collect();
        details.sort();
        text += &format!(" as {}", details.join(" "));
    }
    match entry["objectRef"]["namespace"].as_str().unwrap() {
        "default" => text,
        namespace => format!("{text} in {namespace}"),
    }
}

fn base64(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}

#[track_caller]
fn compare(rows: &[Row<'_>]) {
    let mut wrong = Vec::new();
    for (name, expected, change) in rows {
        let mut case = Case::new();
        change(&mut case);
        if !case.workspace.path("etc/config").exists() {
            case.save("etc/config", case.kubeconfig());
        }
        let kubehook = Command::new(in_repository("target/release/kubehook"));
        let ours = case.outcome(kubehook, "wait configmaps --for absent --log debug");
        let theirs = case.outcome(Command::new(tool("kubectl")), "get --request-timeout 60s configmaps");
        for (program, (outcome, log)) in [("kubectl", &theirs), ("kubehook", &ours)] {
            if outcome != expected {
                wrong.push(format!("{name}: {program} has `{outcome}`, and not `{expected}`: {log:.600}"));
            }
        }
        for forbidden in [&case.lab.admin_token(), "hunter2", "PRIVATE KEY", "panicked"] {
            if ours.1.contains(forbidden) {
                wrong.push(format!("{name}: the log has `{forbidden}`: {:.600}", ours.1));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
