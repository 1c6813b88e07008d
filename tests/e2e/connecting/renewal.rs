//! A running host through three rotations of each kind of credential.

use std::thread;
use std::time::{Duration, SystemTime};

use kubehook_cluster::{Action, ObjectKey, Source, Write, Writer};
use kubehook_tests::{Host, Probe, Workspace, eventually};
use serde_json::json;

use super::admission::deny_with_webhook;
use super::connect;
use super::lab::{Lab, exec_credential, exec_login, save_script};
use super::pki::{expiring, named};
use crate::brief;

/// Long enough to be used on a busy machine. A certificate is replaced continually while it should work.
const CERTIFICATE_LIFETIME: Duration = Duration::from_secs(6);

#[derive(Clone, Copy, Debug)]
enum Kind {
    ExecToken,
    ExecCertificate,
    TokenFile,
    CertificateFiles,
}

struct Rotation {
    kind: Kind,
    workspace: Workspace,
    namespace: kubehook_tests::Namespace,
}

impl Rotation {
    fn new(kind: Kind) -> Self {
        let lab = Lab::shared();
        let workspace = Workspace::with("event-log", "");
        let user = match kind {
            Kind::ExecToken | Kind::ExecCertificate => json!({"exec": exec_login()}),
            Kind::TokenFile => json!({"tokenFile": "token"}),
            Kind::CertificateFiles => json!({"client-certificate": "crt", "client-key": "key"}),
        };
        workspace.save("kubeconfig", lab.kubeconfig(user));
        save_script(&workspace, "login", "/bin/cat credential");
        workspace.compile();
        let rotation = Self { kind, workspace, namespace: lab.cluster.api().namespace("rotation") };
        rotation.kubectl("create serviceaccount host");
        rotation
    }

    fn kubectl(&self, arguments: &str) -> String {
        Lab::shared().cluster.kubectl(&format!("{arguments} -n {}", self.namespace), "")
    }

    fn has_token(&self) -> bool {
        matches!(self.kind, Kind::ExecToken | Kind::TokenFile)
    }

    fn issue(&self) {
        if self.has_token() {
            self.kubectl("create secret generic bound");
            let token = self.kubectl("create token host --bound-object-kind Secret --bound-object-name bound");
            self.workspace.save("credential", exec_credential(json!({"token": token.trim()})).to_string());
            self.workspace.save("token", token);
            return;
        }
        let end = SystemTime::now() + CERTIFICATE_LIFETIME;
        let pair = Lab::shared().authority.issue(expiring(named("host"), end));
        let expiry = humantime::format_rfc3339_seconds(end).to_string();
        let status = json!({"clientCertificateData": pair.certificate, "clientKeyData": pair.key, "expirationTimestamp": expiry});
        self.workspace.save("credential", exec_credential(status).to_string());
        self.workspace.save("crt", pair.certificate);
        self.workspace.save("key", pair.key);
    }

    /// Keeps a valid credential in place until `is_done`.
    fn keep_valid_until(&self, what: &str, mut is_done: impl FnMut() -> bool) {
        eventually(&format!("{what}, with {:?}", self.kind), || {
            if !self.has_token() {
                self.issue();
                thread::sleep(Duration::from_millis(200));
            }
            is_done().then_some(())
        });
    }

    fn revoke(&self) {
        if self.has_token() {
            self.kubectl("delete secret bound");
        }
    }
}

fn survives_three_rotations(kind: Kind) {
    let rotation = Rotation::new(kind);
    let Rotation { workspace, namespace, .. } = &rotation;
    namespace.put("first", 1);
    rotation.issue();
    let flags = format!("run plugins -n {namespace} --watch-silence 3s {}", Probe::FLAG);
    let host = workspace.start_on(&workspace.path("kubeconfig"), &flags);
    let mut expected = vec!["add first".to_owned()];
    rotation.keep_valid_until("the first event comes", || !host.lines().is_empty());
    let probe = Probe::of(&host);
    for round in 0..3 {
        rotation.revoke();
        probe.not_ready("cannot authenticate: the API server does not accept these credentials");
        let status = workspace.run(&format!("status --addr {}", probe.address)).expect(1, &[]).stdout;
        assert!(status.contains("not ready\ncannot authenticate: "), "{status}");

        let name = format!("brief-{round}");
        namespace.put(&name, 1);
        namespace.delete(&name);
        expected.extend(["add", "delete"].map(|event| format!("{event} {name}")));
        rotation.issue();
        rotation.keep_valid_until("the host has recovered", || {
            host.lines().len() >= expected.len() && probe.ask("GET", "/readyz").0 == 200
        });
    }
    assert_eq!(brief(&host.stop().lines, "event name"), expected, "with {kind:?}");
}

/// These mostly wait, so they run at once.
#[test]
fn each_kind_of_credential_is_renewed_with_no_event_lost_and_a_refusal_shows_meanwhile() {
    thread::scope(|scope| {
        for kind in [Kind::ExecToken, Kind::ExecCertificate, Kind::TokenFile, Kind::CertificateFiles] {
            scope.spawn(move || survives_three_rotations(kind));
        }
    });
}

#[test]
fn a_401_from_one_api_costs_no_other_request_its_credential_while_the_command_fails() {
    let lab = Lab::shared();
    let workspace = Workspace::default();
    workspace.save("kubeconfig", lab.kubeconfig(json!({"exec": exec_login()})));
    let credential = exec_credential(json!({"token": lab.admin_token()}));
    save_script(&workspace, "login", &format!("echo '{credential}'"));
    let here = lab.cluster.api().namespace("one-api");
    deny_with_webhook(&lab.cluster.api(), &here);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let server = runtime.block_on(connect(workspace.path("kubeconfig")));
    save_script(&workspace, "login", "exit 1");

    let kind = kubehook_cluster::Kind::new("v1", "ConfigMap").unwrap();
    let resource = runtime.block_on(server.resolve(&kind)).unwrap();
    let apply = Action::Apply { body: json!({"data": {"code": "401"}}), force: true };
    let write = Write::new(resource, ObjectKey::new(Some(&here.name), "a"), apply, "test");
    eventually("the webhook takes effect", || runtime.block_on(server.write(&write)).err());
    assert_eq!(server.authentication_error(), None);
    runtime.block_on(server.resolve(&kind)).unwrap();
}

#[test]
fn a_command_runs_once_for_all_requests_and_its_failure_shows_until_it_works_again() {
    let lab = Lab::shared();
    let workspace = Workspace::with("event-log", "");
    let namespace = lab.cluster.api().namespace("login");
    workspace.save("kubeconfig", lab.kubeconfig(json!({"exec": exec_login()})));
    save_script(&workspace, "login", "echo >>runs; /bin/cat credential");
    let runs = || std::fs::read(workspace.path("runs")).unwrap().len();
    let credential = |expiry: &str| exec_credential(json!({"token": lab.admin_token(), "expirationTimestamp": expiry}));
    let start = |flags: &str| {
        Host::spawn(workspace.command(&format!("run plugins -n {namespace} {flags}")).env("KUBECONFIG", "kubeconfig"))
    };

    workspace.save("credential", credential("2999-01-01T00:00:00Z").to_string());
    start("--once").wait().expect(0, &[]);
    assert_eq!(runs(), 1);

    workspace.save("credential", credential("2001-01-01T00:00:00Z").to_string());
    let host = start(&format!("--watch-silence 3s {}", Probe::FLAG));
    let probe = Probe::of(&host);
    probe.ready();
    workspace.remove("credential");
    probe.not_ready("login` failed with exit status: 1");
    workspace.save("credential", credential("2999-01-01T00:00:00Z").to_string());
    namespace.put("after", 1);
    host.line(json!({"name": "after"}));
    probe.ready();
}
