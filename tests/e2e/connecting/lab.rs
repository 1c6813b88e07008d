//! An API server that takes client certificates, allows everything, and has a certificate for each TLS case.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::sync::LazyLock;

use kubehook_tests::{Cluster, Workspace};
use rcgen::{BasicConstraints, ExtendedKeyUsagePurpose, IsCa};
use serde_json::{Value, json};

use super::pki::{Pair, authority, changed, expired, named};

const AUDIT_POLICY: &str = "---\n{apiVersion: audit.k8s.io/v1, kind: Policy, omitStages: [RequestReceived], rules: [
    {level: Metadata, verbs: [list], resources: [{resources: [configmaps]}]}]}";

pub struct Lab {
    pub cluster: Cluster,
    /// Issues the certificates of clients.
    pub authority: Pair,
    /// By `tls-server-name`, the PEM that a kubeconfig would trust.
    pub trusted_for: BTreeMap<&'static str, String>,
    files: Workspace,
}

impl Lab {
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Lab> = LazyLock::new(Lab::start);
        &SHARED
    }

    fn start() -> Self {
        let files = Workspace::default();
        let authority = Pair::self_signed(authority("clients"));
        files.save("clients.crt", &authority.certificate);
        files.save("audit.yaml", AUDIT_POLICY);
        let folder = files.path("").display().to_string();
        let mut flags = format!(
            "--authorization-mode AlwaysAllow --client-ca-file {folder}/clients.crt \
             --audit-policy-file {folder}/audit.yaml --audit-log-path {folder}/audit.log"
        );
        let mut trusted_for = BTreeMap::new();
        for (name, served, trusted) in server_certificates() {
            files.save(&format!("{name}.crt"), &served.certificate);
            files.save(&format!("{name}.key"), &served.key);
            flags += &format!(" --tls-sni-cert-key {folder}/{name}.crt,{folder}/{name}.key:{name}");
            trusted_for.insert(name, trusted.unwrap_or(served).certificate);
        }
        Self { cluster: Cluster::start_with(flags.leak()), authority, trusted_for, files }
    }

    fn admin_kubeconfig(&self) -> Value {
        fs::read_to_string(self.cluster.kubeconfig("admin")).unwrap().parse().unwrap()
    }

    /// The PEM that the server's usual certificate is verified with.
    pub fn server_authority(&self) -> String {
        let path = self.admin_kubeconfig()["clusters"][0]["cluster"]["certificate-authority"].take();
        fs::read_to_string(path.as_str().unwrap()).unwrap()
    }

    pub fn admin_token(&self) -> String {
        self.admin_kubeconfig()["users"][0]["user"]["token"].as_str().unwrap().to_owned()
    }

    /// A kubeconfig with this `user`.
    pub fn kubeconfig(&self, user: Value) -> String {
        let mut kubeconfig = self.admin_kubeconfig();
        kubeconfig["users"][0]["user"] = user;
        kubeconfig.to_string()
    }

    /// The audit log's entry for the list of ConfigMaps with this label.
    pub fn audited(&self, label: &str) -> Option<Value> {
        let log = fs::read_to_string(self.files.path("audit.log")).unwrap();
        log.lines().find(|line| line.contains(&format!("labelSelector={label}"))).and_then(|line| line.parse().ok())
    }
}

/// Each name, what is served for it, and what is trusted if that is something else.
fn server_certificates() -> Vec<(&'static str, Pair, Option<Pair>)> {
    let issued_by = |name, issuer: Pair| (name, issuer.issue(named(name)), Some(issuer));
    let root = Pair::self_signed(authority("root"));
    let through_intermediate = |name, root: Pair| {
        let intermediate = root.issue(authority("intermediate"));
        (name, intermediate.issue(named(name)).chained(&intermediate), Some(root))
    };
    let for_clients =
        |params| changed(params, |params| params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth]);
    let no_intermediates =
        changed(authority("short"), |params| params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0)));
    vec![
        issued_by("issued", root.clone()),
        issued_by("expired-authority", Pair::self_signed(expired(authority("old")))),
        issued_by(
            "no-authority",
            Pair::self_signed(changed(named("leaf"), |params| params.is_ca = IsCa::ExplicitNoCa)),
        ),
        issued_by("authority-for-clients", Pair::self_signed(for_clients(authority("only-clients")))),
        through_intermediate("chained", root.clone()),
        through_intermediate("chain-too-long", Pair::self_signed(no_intermediates)),
        ("expired", root.issue(expired(named("expired"))), Some(root.clone())),
        ("other-name", root.issue(named("elsewhere")), Some(root.clone())),
        ("listed", root.issue(named("listed")), None),
        ("listed-authority", Pair::self_signed(authority("listed-authority")), None),
        ("listed-expired", root.issue(expired(named("listed-expired"))), None),
        ("listed-other-name", root.issue(named("elsewhere")), None),
        ("listed-for-clients", Pair::self_signed(for_clients(authority("listed-for-clients"))), None),
    ]
}

pub fn save_script(workspace: &Workspace, path: &str, script: &str) {
    workspace.save(path, format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(workspace.path(path), Permissions::from_mode(0o755)).unwrap();
}

pub const EXEC_V1: &str = "client.authentication.k8s.io/v1";

/// The `exec` of a user whose command is `login`, beside the kubeconfig.
pub fn exec_login() -> Value {
    json!({"apiVersion": EXEC_V1, "command": "./login", "interactiveMode": "Never"})
}

pub fn exec_credential(status: Value) -> Value {
    json!({"apiVersion": EXEC_V1, "kind": "ExecCredential", "status": status})
}
