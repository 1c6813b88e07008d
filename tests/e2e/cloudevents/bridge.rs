//! The plugin, with `peer.py` on both sides of it.

use std::process::Command;

use kubehook_tests::{Cluster, Host, Workspace, free_ports, in_repository};
use serde_json::{Value, json};

const TOKEN: &str = "a-token-for-these-tests-0123456789";

fn peer() -> Command {
    let python = in_repository(".tools/cloudevents/bin/python");
    assert!(python.exists(), "{} is missing: run `make test`, which installs it", python.display());
    let mut command = Command::new(python);
    command.env_clear().arg(in_repository("tests/e2e/cloudevents/peer.py"));
    command
}

pub struct Bridge {
    pub host: Host,
    sink_port: u16,
    url: String,
    _workspace: Workspace,
}

impl Bridge {
    /// Runs the plugin with these settings, to which it adds the sink and the token. Nothing listens at the sink yet.
    pub fn start(mut settings: Value) -> Self {
        let [sink_port] = free_ports();
        let origin = format!("http://127.0.0.1:{sink_port}");
        settings["config"]["sink"] = format!("{origin}/events").into();
        settings["allow"]["http"] = json!([origin]);
        settings["inbound"] = json!({"token": {"env": "TOKEN"}});

        let workspace = Workspace::with("cloudevents", &settings.to_string());
        let mut command = workspace.command("run plugins --inbound-listen 127.0.0.1:0");
        let host = Host::spawn(command.env("KUBECONFIG", Cluster::shared().kubeconfig("admin")).env("TOKEN", TOKEN));
        host.logged("taking requests at ");
        host.logged("plugin `cloudevents` started");
        let log = host.log();
        let listener = log.split("taking requests at ").nth(1).unwrap().split_whitespace().next().unwrap();
        Self { host, sink_port, url: format!("{listener}/plugins/cloudevents"), _workspace: workspace }
    }

    /// A receiver at the sink, which prints each event and answers 503 to the first `refusals`.
    pub fn receiver(&self, refusals: u32) -> Host {
        let receiver = Host::spawn(peer().args(["receive", &self.sink_port.to_string(), &refusals.to_string()]));
        receiver.logged("listening");
        receiver
    }

    /// Sends the plugin an event, and returns the status and the body of the answer.
    #[track_caller]
    pub fn post(&self, mode: &str, mut attributes: Value, data: Value) -> (u64, String) {
        attributes["source"] = "agent".into();
        let arguments = ["send", &self.url, TOKEN, mode, &attributes.to_string(), &data.to_string()];
        let answer = Host::spawn(peer().args(arguments)).wait().expect(0, &[]).lines.remove(0);
        (answer["status"].as_u64().unwrap(), answer["body"].as_str().unwrap().to_owned())
    }
}
