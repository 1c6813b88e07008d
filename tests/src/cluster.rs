//! A real etcd and kube-apiserver. Without its controllers, nothing changes unless a test changes it.

use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::server::{Server, free_ports, tool};
use crate::{Api, EtcdWatch, eventually, in_repository};

const AUDIT_POLICY: &str = "---\n{apiVersion: audit.k8s.io/v1, kind: Policy, omitStages: [RequestReceived], rules: [
    {level: Metadata, users: [admin, limited], verbs: [list, watch]}]}";

/// A cluster with two users: `admin`, and `limited`, who has no rights until a role is bound.
pub struct Cluster {
    controllers: Option<Server>,
    // The API server is dropped before etcd, without which it is slow to go.
    api_server: Option<Server>,
    etcd: Option<Server>,
    folder: PathBuf,
    ports: [u16; 3],
    token_suffix: u128,
    flags: &'static str,
}

impl Cluster {
    /// The cluster that tests share, each in namespaces of its own.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Cluster> = LazyLock::new(Cluster::start);
        &SHARED
    }

    /// A new cluster. Its logs stay in `target/test-servers` until the next `make test`.
    pub fn start() -> Self {
        Self::start_with("")
    }

    /// A new cluster, with more flags for its API server.
    pub fn start_with(flags: &'static str) -> Self {
        let parent = in_repository("target/test-servers");
        fs::create_dir_all(&parent).unwrap();
        let folder = tempfile::Builder::new().prefix("cluster-").tempdir_in(parent).unwrap().keep();
        let mut cluster = Self {
            controllers: None,
            api_server: None,
            etcd: None,
            folder,
            ports: free_ports(),
            token_suffix: fastrand::u128(..),
            flags,
        };
        let tokens = format!(
            "{},admin,admin,system:masters\n{},limited,limited\n",
            cluster.token("admin"),
            cluster.token("limited")
        );
        fs::write(cluster.folder.join("tokens.csv"), tokens).unwrap();
        fs::write(cluster.folder.join("audit.yaml"), AUDIT_POLICY).unwrap();
        cluster.boot();
        cluster
    }

    /// A new cluster that collects garbage, empties namespaces, and gives each its usual account and ConfigMap.
    pub fn start_with_controllers() -> Self {
        let mut cluster = Self::start();
        let flags = format!(
            "--kubeconfig {} --secure-port 0 --leader-elect=false --kube-api-qps 200 --controllers
             garbage-collector-controller,namespace-controller,serviceaccount-controller,root-ca-certificate-publisher-controller",
            cluster.kubeconfig("admin").file_name().unwrap().display()
        );
        cluster.controllers = Some(Server::start("kube-controller-manager", &flags, &cluster.folder));
        let (api, account) = (cluster.api(), "/api/v1/namespaces/default/serviceaccounts/default");
        eventually("the controllers run", || api.try_send("GET", account, &Value::Null).ok());
        cluster
    }

    /// Starts whichever server is not running, and waits until the cluster is ready.
    fn boot(&mut self) {
        let [client, peer, api] = self.ports;
        let etcd = format!(
            "--data-dir etcd --logger zap --unsafe-no-fsync
             --listen-client-urls http://127.0.0.1:{client} --advertise-client-urls http://127.0.0.1:{client}
             --listen-peer-urls http://127.0.0.1:{peer} --initial-advertise-peer-urls http://127.0.0.1:{peer}
             --initial-cluster default=http://127.0.0.1:{peer}"
        );
        self.etcd.get_or_insert_with(|| Server::start("etcd", &etcd, &self.folder));
        // The key that it makes for TLS also signs service account tokens, so nothing else has to make one.
        let api_server = format!(
            "--etcd-servers http://127.0.0.1:{client} --cert-dir certs --secure-port {api}
             --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none
             --service-cluster-ip-range 10.0.0.0/24 --disable-admission-plugins ServiceAccount
             --token-auth-file tokens.csv --authorization-mode RBAC
             --service-account-issuer https://kubernetes.default.svc
             --service-account-key-file certs/apiserver.key --service-account-signing-key-file certs/apiserver.key
             --audit-policy-file audit.yaml --audit-log-path audit.log {}",
            self.flags
        );
        self.api_server.get_or_insert_with(|| Server::start("kube-apiserver", &api_server, &self.folder));
        let ready = format!("the API server is ready (see {})", self.folder.display());
        eventually(&ready, || Api::connect(&self.kubeconfig("admin"))?.try_send("GET", "/readyz", &Value::Null).ok());
    }

    /// Kills the API server, and starts it again.
    pub fn restart_api_server(&mut self) {
        self.api_server = None;
        self.boot();
    }

    /// Has etcd forget every change before now.
    pub fn compact(&self) {
        let version = self.api().get("/api/v1/namespaces?limit=1")["metadata"]["resourceVersion"].take();
        let body = json!({"revision": version, "physical": true}).to_string();
        let mut etcd = TcpStream::connect(("127.0.0.1", self.ports[0])).unwrap();
        write!(etcd, "POST /v3/kv/compaction HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        let answer = std::io::read_to_string(etcd).unwrap();
        assert!(answer.contains("200 OK") || answer.contains("has been compacted"), "{answer}");
    }

    /// Records each write from now on to the etcd keys in `folder`, such as `/registry/secrets/default`.
    pub fn watch_etcd(&self, folder: &str) -> EtcdWatch {
        EtcdWatch::start(self.ports[0], folder)
    }

    /// Stops both servers, copies etcd's data, and starts them again.
    pub fn back_up(&mut self) {
        self.copy_etcd("etcd", "backup");
    }

    /// Goes back to the backup, versions included.
    pub fn restore(&mut self) {
        self.copy_etcd("backup", "etcd");
    }

    fn copy_etcd(&mut self, from: &str, to: &str) {
        self.api_server = None;
        self.etcd = None;
        fs::remove_dir_all(self.folder.join(to)).ok();
        assert!(Command::new("cp").args(["-R", from, to]).current_dir(&self.folder).status().unwrap().success());
        self.boot();
    }

    /// A client for `admin`.
    pub fn api(&self) -> Api {
        Api::connect(&self.kubeconfig("admin")).unwrap()
    }

    /// The API server's port.
    pub fn port(&self) -> u16 {
        self.ports[2]
    }

    /// A kubeconfig file for `user`.
    pub fn kubeconfig(&self, user: &str) -> PathBuf {
        self.kubeconfig_via(self.port(), user)
    }

    /// A kubeconfig file that reaches the API server through another port on loopback.
    pub fn kubeconfig_via(&self, port: u16, user: &str) -> PathBuf {
        self.write_kubeconfig(port, user, &self.token(user))
    }

    /// A kubeconfig file with a token of a service account.
    pub fn kubeconfig_of(&self, namespace: &str, account: &str) -> PathBuf {
        let token = self.kubectl(&format!("create token {account} -n {namespace}"), "");
        self.write_kubeconfig(self.port(), &format!("{namespace}-{account}"), token.trim())
    }

    fn write_kubeconfig(&self, port: u16, user: &str, token: &str) -> PathBuf {
        let server = json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority": self.folder.join("certs/apiserver.crt")});
        let kubeconfig = kubeconfig(&server, token);
        // Another test may be reading it.
        let mut file = tempfile::NamedTempFile::new_in(&self.folder).unwrap();
        write!(file, "{kubeconfig}").unwrap();
        let path = self.folder.join(format!("{user}-{port}.kubeconfig"));
        file.persist(&path).unwrap();
        path
    }

    /// kubectl as `admin`, with these arguments.
    pub fn kubectl_command(&self, arguments: &str) -> Command {
        let mut kubectl = Command::new(tool("kubectl"));
        kubectl.env_clear().env("HOME", &self.folder).env("KUBECONFIG", self.kubeconfig("admin"));
        kubectl.args(arguments.split_whitespace());
        kubectl
    }

    /// Runs kubectl as `admin`, with `input` on stdin, and returns its stdout.
    #[track_caller]
    pub fn kubectl(&self, arguments: &str, input: impl AsRef<[u8]>) -> String {
        let mut kubectl = self.kubectl_command(arguments);
        let mut child = kubectl.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "kubectl {arguments}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// By the server's audit log, what hosts have asked of `namespace`: sorted lines such as
    /// `list configmaps`, `watch configmaps` and `end of watch configmaps`.
    pub fn requests(&self, namespace: &str) -> Vec<String> {
        let log = fs::read_to_string(self.folder.join("audit.log")).unwrap();
        let entries = log
            .lines()
            .filter(|line| line.contains("kubehook/"))
            .filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let describe = |entry: Value| {
            let ended = if entry["verb"] == "watch" && entry["stage"] == "ResponseComplete" { "end of " } else { "" };
            format!("{ended}{} {}", entry["verb"].as_str().unwrap(), entry["objectRef"]["resource"].as_str().unwrap())
        };
        let mut requests: Vec<String> =
            entries.filter(|entry| entry["objectRef"]["namespace"] == namespace).map(describe).collect();
        requests.sort();
        requests
    }

    fn token(&self, user: &str) -> String {
        format!("{user}-{:x}", self.token_suffix)
    }
}

/// A kubeconfig with one context, `test`.
pub fn kubeconfig(server: &Value, token: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    })
}
