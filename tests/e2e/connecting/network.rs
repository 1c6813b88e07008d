//! The host's sockets: both address families, their number, and the proxy of a plugin's requests.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::thread;

use kubehook_tests::{Cluster, Host, Probe, Workspace, get};
use serde_json::json;

use super::proxy::ForwardProxy;
use crate::{config_maps, namespace};

#[test]
fn a_port_alone_is_served_on_each_address_family_of_the_machine() {
    let workspace = Workspace::with("event-log", "");
    workspace.save("cluster.json", config_maps(&["a"]));
    let host = workspace.start("run plugins -f cluster.json --listen :0");
    let address = Probe::of(&host).address;
    let (every_address, port) = address.rsplit_once(':').unwrap();
    assert_eq!(get(&format!("127.0.0.1:{port}"), "/status").0, 200);
    if TcpListener::bind("[::1]:0").is_ok() {
        assert_eq!(get(&format!("[::1]:{port}"), "/status").0, 200);
    } else {
        assert!(["0.0.0.0", "[::]"].contains(&every_address), "{address}");
    }
}

#[test]
fn a_low_soft_limit_on_open_files_does_not_limit_the_watches() {
    let here = namespace("files");
    here.put("a", 1);
    let selected = |index| json!({"apiVersion": "v1", "kind": "ConfigMap", "name": format!("s{index}"), "labelSelector": format!("!l{index}")});
    let workspace =
        Workspace::with("event-log", &json!({"subscriptions": (0..80).map(selected).collect::<Vec<_>>()}).to_string());
    let kubehook = workspace.command(&format!("run plugins -n {here}"));
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", r#"ulimit -S -n 48 && exec "$@""#, "sh"]).arg(kubehook.get_program()).args(kubehook.get_args());
    shell.env_clear().envs(kubehook.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let host =
        Host::spawn(shell.current_dir(workspace.path("")).env("KUBECONFIG", Cluster::shared().kubeconfig("admin")));
    host.lines_like(json!({"event": "add"}), 80);
    here.put("a", 2);
    host.lines_like(json!({"event": "update"}), 80);
    assert!(!host.stop().log.contains("Too many open files"));
}

/// Answers each request with its `User-Agent`, and returns the port.
fn echo_user_agent() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let agent = head.iter().find_map(|line| line.strip_prefix("user-agent: ")).unwrap_or_default();
            write!(client, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{agent}", agent.len())
                .ok();
        }
    });
    port
}

#[test]
fn a_plugins_request_has_a_user_agent_and_takes_the_proxy_unless_it_is_for_loopback() {
    let port = echo_user_agent();
    let proxy = ForwardProxy::to(port, None);
    // The second address leads to this machine too, but does not count as loopback.
    let origins = [format!("http://127.0.0.1:{port}"), format!("http://0.0.0.0:{port}")];
    let posts = origins.each_ref().map(|origin| json!(["post", format!("{origin}/a"), ""]));
    let settings = json!({"subscriptions": [], "config": {"synced": posts}, "allow": {"http": origins}});
    let workspace = Workspace::with("puppet", &settings.to_string());
    workspace.save("cluster.json", config_maps(&["a"]));
    let mut command = workspace.command("run plugins --once -f cluster.json");
    let ended =
        Host::spawn(command.env("HTTP_PROXY", format!("me:secret@127.0.0.1:{}", proxy.port))).wait().expect(0, &[]);
    let answer = json!({"ok": format!("200 {}", kubehook_cluster::USER_AGENT)});
    assert_eq!(ended.lines.last().unwrap()["answers"], json!([answer, answer]));
    assert_eq!(proxy.take_requests(), [format!("POST {}/a me:secret", origins[1])]);
}
