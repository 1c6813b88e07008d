//! The listener for `POST /plugins/NAME`, spoken to over loopback.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kubehook_capabilities::TraceEvent;
use kubehook_cluster::{Clock, MemoryCluster};
use kubehook_informer::{Informers, Options};
use kubehook_runtime::{Output, PluginFolder, Refusal, Runtime, RuntimeOptions};
use kubehook_sandbox::Sandbox;
use kubehook_tests::{Cluster, DEADLINE, Host, Workspace, config_map, eventually};
use parking_lot::Mutex;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::{Value, json};

use crate::namespace;

const TOKEN: &str = "open-sesame";
const SETTINGS: &str = "inbound: {token: {env: TOKEN}, maxBody: 1Ki, rate: 1000}";

struct Listening {
    host: Host,
    address: String,
}

impl Listening {
    fn of(host: Host) -> Self {
        host.logged("plugin `errands` started");
        let log = host.log();
        let address =
            log.split_once("taking requests at ").unwrap().1.split_once("://").unwrap().1.lines().next().unwrap();
        Self { address: address.to_owned(), host }
    }

    fn start(workspace: &Workspace, flags: &str) -> Self {
        workspace.save("cluster.json", config_map("a", 1).to_string());
        let mut command =
            workspace.command(&format!("run plugins -f cluster.json --log debug --inbound-listen 127.0.0.1:0 {flags}"));
        Self::of(Host::spawn(command.env("TOKEN", TOKEN)))
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(DEADLINE)).unwrap();
        stream
    }

    fn send(&self, request: &str) -> String {
        exchange(self.connect(), request)
    }

    fn status(&self, request: &str) -> u16 {
        self.send(request)["HTTP/1.1 ".len()..][..3].parse().unwrap()
    }
}

/// What came before the connection ended, however it did: a refusal may cut off a request that is still being sent.
fn exchange(mut stream: impl Read + Write, request: &str) -> String {
    let mut answer = Vec::new();
    stream.write_all(request.as_bytes()).ok();
    stream.read_to_end(&mut answer).ok();
    String::from_utf8(answer).unwrap()
}

fn post(query: &str, token: &str, body: &str) -> String {
    let head = format!(
        "POST /plugins/errands?{query} HTTP/1.1\r\nHost: a\r\nConnection: close\r\nAuthorization: Bearer {token}"
    );
    format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

#[test]
fn a_request_reaches_the_plugin_without_its_token_and_gets_the_answer() {
    let workspace = Workspace::with("errands", SETTINGS);
    let listening = Listening::start(&workspace, "");
    let answer = listening.send(&post("a=1", TOKEN, "größe").replace("Bearer", "bearer"));
    let (head, body) = answer.split_once("\r\n\r\n").unwrap();
    let headers = json!({"host": "a", "connection": "close", "content-length": "7"});
    assert!(head.starts_with("HTTP/1.1 202") && head.contains("content-type: application/json"), "{head}");
    assert_eq!(body.parse::<Value>().unwrap(), json!({"headers": headers, "body": "größe"}));
    assert!(listening.send(&post("length", TOKEN, "")).contains("content-length: 5\r\n"));
    assert_eq!(listening.host.stop().stdout, "asked a=1\nasked length");
}

#[test]
fn what_is_refused_never_reaches_the_plugin_and_no_token_is_logged() {
    let workspace = Workspace::with("errands", SETTINGS);
    workspace.save("plugins/closed.yaml", "module: errands.wasm");
    let (listening, good) = (Listening::start(&workspace, ""), post("", TOKEN, ""));
    let chunked = good.replace("Content-Length: 0", "Transfer-Encoding: chunked")
        + "401\r\n"
        + &"x".repeat(1025)
        + "\r\n0\r\n\r\n";
    for (request, status) in [
        (post("", "guessed-wrong", ""), 401),
        (post("", "", ""), 401),
        (post("", &TOKEN[..4], ""), 401),
        (good.replace("Authorization", "X-Other"), 401),
        (good.replace("Bearer", "Basic"), 401),
        (good.replace("/errands", "/closed"), 404),
        (good.replace("/errands", "/errands/more"), 404),
        (good.replace("/plugins/errands", "/"), 404),
        (good.replace("POST", "GET"), 405),
        (good.replace("Content-Length: 0", "Content-Length: 999999999999"), 413),
        (chunked, 413),
        (good.replace("Host: a", &format!("Host: {}", "a".repeat(65 << 10))), 431),
        ("nonsense\r\n\r\n".to_owned(), 400),
    ] {
        assert_eq!(listening.status(&request), status, "{request}");
    }
    assert_eq!(listening.status(&post("last", TOKEN, &"x".repeat(1024))), 202);
    let ended = listening.host.stop();
    assert_eq!(ended.stdout, "asked last");
    assert!(
        ended.log.contains("refused a request") && !ended.log.contains(TOKEN) && !ended.log.contains("guessed-wrong")
    );
}

#[test]
fn a_call_that_fails_is_answered_once_and_its_cause_stays_in_the_log() {
    let workspace = Workspace::with("errands", SETTINGS);
    let listening = Listening::start(&workspace, "");
    let cases = [("retry", 503), ("panic", 503), ("give-up", 500), ("status", 500), ("header", 500), ("fine", 202)];
    for (query, status) in cases {
        let answer = listening.send(&post(query, TOKEN, ""));
        assert!(
            answer.starts_with(&format!("HTTP/1.1 {status}")) && !answer.contains("private") && !answer.contains("x-b"),
            "{answer}"
        );
    }
    let ended = listening.host.stop().expect(0, &["request failed permanently: a private reason", "its status is 99"]);
    assert_eq!(ended.stdout.lines().count(), cases.len());
}

#[test]
fn only_so_many_requests_are_open_and_a_sender_that_leaves_makes_room() {
    let workspace = Workspace::with("errands", SETTINGS);
    let listening = Listening::start(&workspace, "");
    let unfinished =
        post("unfinished", TOKEN, "").replace("Content-Length: 0", "Expect: 100-continue\r\nContent-Length: 9");
    let begin = |_| {
        let mut stream = listening.connect();
        stream.write_all(unfinished.as_bytes()).unwrap();
        let mut answer = *b"HTTP/1.1 ...";
        stream.read_exact(&mut answer).unwrap();
        assert_eq!(&answer, b"HTTP/1.1 100");
        stream
    };
    let open: Vec<_> = (0..64).map(begin).collect();
    assert_eq!(listening.status(&post("", TOKEN, "")), 429);
    drop(open);
    eventually("there is room", || (listening.status(&post("", TOKEN, "")) == 202).then_some(()));
    assert!(!listening.host.stop().stdout.contains("unfinished"));
}

#[test]
fn a_stop_lets_the_running_call_answer() {
    let workspace = Workspace::with("errands", SETTINGS);
    let listening = Listening::start(&workspace, "");
    let stream = listening.connect();
    let sender = std::thread::spawn(move || exchange(stream, &post("nap", TOKEN, "")));
    listening.host.logged("napping");
    listening.host.stop();
    assert!(sender.join().unwrap().ends_with("rested\n"));
}

#[test]
fn new_settings_close_the_door_even_if_they_do_not_load() {
    let workspace = Workspace::with("errands", SETTINGS);
    let listening = Listening::start(&workspace, "");
    for (settings, status) in [("config: {huh: 1}", 404), ("inbound: {token: {env: UNSET}}", 503), (SETTINGS, 202)] {
        workspace.save("plugins/errands.yaml", settings);
        eventually(&format!("it answers {status}"), || {
            (listening.status(&post("", TOKEN, "")) == status).then_some(())
        });
    }
}

#[test]
fn a_token_follows_its_secret_with_the_rights_that_rbac_prints() {
    let (cluster, namespace) = (Cluster::shared(), namespace("token"));
    let workspace = Workspace::with(
        "errands",
        &format!("inbound: {{token: {{secret: {{namespace: {namespace}, name: hook, key: token}}}}}}"),
    );
    cluster.kubectl(
        "apply -f -",
        workspace.run(&format!("rbac plugins -n {namespace} --user limited")).expect(0, &[]).stdout,
    );
    let set = |token: &str| {
        namespace.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "hook"}, "stringData": {"token": token}}))
    };
    let host = workspace
        .start_on(&cluster.kubeconfig("limited"), &format!("run plugins -n {namespace} --inbound-listen 127.0.0.1:0"));
    host.logged(&format!("the Secret {namespace}/hook in `inbound` does not exist"));
    set(" \n");
    host.logged("the token in `inbound` is empty");
    set("first\n");
    let listening = Listening::of(host);
    let until = |token: &str, status| {
        eventually("the token counts", || (listening.status(&post("", token, "")) == status).then_some(()))
    };
    assert!(
        listening
            .send(&post("", "first", ""))
            .contains(&format!("x-cluster: https://127.0.0.1:{}\r\n", cluster.port()))
    );

    set("second");
    until("second", 202);
    assert_eq!(listening.status(&post("", "first", "")), 401);
    cluster.api().send("DELETE", &format!("{}/hook", namespace.path("v1", "Secret")), &Value::Null);
    until("second", 503);
    assert_eq!(listening.status(&post("", "", "")), 503);
}

#[test]
fn tls_is_served_and_a_renewed_certificate_is_picked_up() {
    let workspace = Workspace::with("errands", SETTINGS);
    let issue = || {
        let issued = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        workspace.save("tls.crt", issued.cert.pem());
        workspace.save("tls.key", issued.signing_key.serialize_pem());
        issued.cert
    };
    let first = issue();
    let listening = Listening::start(&workspace, "--inbound-cert tls.crt --inbound-key tls.key");
    let is_served_with = |certificate: &rcgen::Certificate| {
        let mut roots = RootCertStore::empty();
        roots.add(certificate.der().clone()).unwrap();
        #[expect(deprecated, reason = "the host has no other provider")]
        let config = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config =
            config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth();
        let connection = ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap()).unwrap();
        exchange(StreamOwned::new(connection, listening.connect()), &post("", TOKEN, "")).starts_with("HTTP/1.1 202")
    };
    assert!(is_served_with(&first));
    let mut plain = listening.connect();
    plain.write_all(post("plain", TOKEN, "").as_bytes()).unwrap();
    listening.host.logged("no TLS with");

    workspace.save("tls.key", "half a key");
    assert!(is_served_with(&first));
    let second = issue();
    assert!(is_served_with(&second) && !is_served_with(&first));
    assert!(!listening.host.stop().expect(0, &["the last good certificate stays"]).stdout.contains("plain"));
}

#[test]
fn a_listener_that_cannot_be_had_is_a_set_up_error_and_none_is_a_warning() {
    let workspace = Workspace::with("errands", SETTINGS);
    let listening = Listening::start(&workspace, "");
    let run = |flags: &str| workspace.run(&format!("run plugins -f cluster.json {flags}"));
    run(&format!("--inbound-listen {}", listening.address)).expect(2, &["cannot listen at 127.0.0.1:"]);
    let unfit = "--inbound-listen 127.0.0.1:0 --inbound-cert cluster.json --inbound-key cluster.json";
    run(unfit).expect(2, &["cannot use cluster.json for TLS: it holds no PEM certificate"]);
    run("--once")
        .expect(2, &["gets no requests without --inbound-listen", "`inbound` names the environment variable TOKEN"]);
}

#[tokio::test(start_paused = true)]
async fn a_request_takes_its_turn_with_the_events_and_has_none_if_that_is_too_late() {
    let (mut informers, mut options) = (Options::default(), RuntimeOptions::default());
    informers.clock = Clock::simulated(SystemTime::UNIX_EPOCH, 1);
    let (cluster, printed) = (MemoryCluster::new(informers.clock.clone()), Arc::<Mutex<String>>::default());
    let heard = Arc::clone(&printed);
    options.environment = Some([("TOKEN".to_owned(), TOKEN.to_owned())].into());
    options.observer = Some(Arc::new(move |event| {
        if let TraceEvent::Printed(lines) = event {
            *heard.lock() += str::from_utf8(lines).unwrap();
        }
    }));
    let informers = Informers::new(Arc::new(cluster.clone()), informers);
    let runtime =
        Runtime::new(Sandbox::new(None).unwrap(), Arc::new(cluster.clone()), informers, Output::discard(), options);
    let (mut runtime, workspace) = (runtime.unwrap(), Workspace::with("errands", SETTINGS));
    runtime.set_plugins(PluginFolder::open(&workspace.path("plugins")).unwrap().scan().unwrap());
    runtime.settled().await;

    // Each nap takes five seconds.
    let ask_behind = async |naps: Range<u32>| {
        for number in naps {
            let mut object = config_map(&format!("nap-{number}"), 1);
            object["metadata"]["annotations"] = json!({"do": "nap"});
            cluster.apply(object).unwrap();
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
        let request = http::Request::post("/?now").body(Default::default()).unwrap();
        let answer = runtime.endpoints().get("errands").unwrap().acquire().unwrap().submit(request).await;
        runtime.settled().await;
        (answer.map(|response| response.status().as_u16()), std::mem::take(&mut *printed.lock()))
    };
    assert_eq!(ask_behind(0..2).await, (Ok(202), "woke at 5\nwoke at 10\nasked now\n".to_owned()));
    let (answer, printed) = ask_behind(2..9).await;
    assert_eq!(
        (answer, printed.matches("woke").count(), printed.contains("asked")),
        (Err(Refusal::Unavailable), 7, false)
    );
}
