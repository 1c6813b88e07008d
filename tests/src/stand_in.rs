//! A scripted API server for ConfigMaps, for what a real one cannot be made to send, or to send fast enough.

use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use serde_json::json;

use crate::Workspace;

/// What a client asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    /// Anything but ConfigMaps.
    Discovery,
    /// A list.
    List,
    /// A list of one item, which asks only for the version.
    Probe,
    /// A watch from this version.
    Watch(u64),
}

/// The answer to one request. The connection closes when the script returns.
pub struct Reply(BufWriter<TcpStream>);

impl Reply {
    /// Starts the answer. `status` may be followed by header lines.
    pub fn begin(&mut self, status: &str) -> io::Result<()> {
        write!(self.0, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Type: application/json\r\n\r\n")
    }

    /// Answers with a whole list.
    pub fn list(&mut self, version: u64, items: &[String]) -> io::Result<()> {
        self.begin("200 OK")?;
        write!(self.0, r#"{{"metadata":{{"resourceVersion":"{version}"}},"items":[{}]}}"#, items.join(","))
    }

    fn discovery(&mut self) -> io::Result<()> {
        let resource = json!({"name": "configmaps", "singularName": "", "kind": "ConfigMap", "namespaced": true, "verbs": ["list", "watch"]});
        self.begin("200 OK")?;
        write!(self.0, "{}", json!({"groupVersion": "v1", "resources": [resource]}))
    }

    /// Adds any text to an answer that has begun.
    pub fn body(&mut self, text: &str) -> io::Result<()> {
        self.0.write_all(text.as_bytes())
    }

    /// Adds an event to a watch that has begun.
    pub fn event(&mut self, kind: &str, object: &str) -> io::Result<()> {
        writeln!(self.0, r#"{{"type":"{kind}","object":{object}}}"#)
    }

    /// Sends what has been written.
    pub fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }

    /// Stays silent until the client hangs up.
    pub fn hold(&mut self) -> io::Result<()> {
        self.flush()?;
        io::copy(&mut self.0.get_ref(), &mut io::sink()).map(drop)
    }
}

/// A ConfigMap whose UID is its name, with this JSON as its data.
pub fn item(name: &str, version: u64, data: &str) -> String {
    format!(
        r#"{{"metadata":{{"name":"{name}","namespace":"default","uid":"{name}","resourceVersion":"{version}"}},"data":{data}}}"#
    )
}

/// Like [`serve_everything`], but answers discovery itself.
pub fn serve(
    workspace: &Workspace,
    script: impl Fn(Request, &mut Reply) -> io::Result<()> + Send + Sync + 'static,
) -> PathBuf {
    serve_everything(
        workspace,
        move |request, reply| if request == Request::Discovery { reply.discovery() } else { script(request, reply) },
    )
}

/// Serves `script` on loopback until the tests end, and returns a kubeconfig for it.
pub fn serve_everything(
    workspace: &Workspace,
    script: impl Fn(Request, &mut Reply) -> io::Result<()> + Send + Sync + 'static,
) -> PathBuf {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = json!({"server": format!("http://{}", listener.local_addr().unwrap())});
    workspace.save("kubeconfig", crate::cluster::kubeconfig(&server, "unused").to_string());
    let script = Arc::new(script);
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let script = Arc::clone(&script);
            thread::spawn(move || answer(client, &*script));
        }
    });
    workspace.path("kubeconfig")
}

fn answer(client: TcpStream, script: &impl Fn(Request, &mut Reply) -> io::Result<()>) -> io::Result<()> {
    let head: Vec<String> =
        BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let target = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    let number = |key: &str| target.split(['?', '&']).find_map(|pair| pair.strip_prefix(key)?.parse::<u64>().ok());
    let request = match (number("resourceVersion="), number("limit=")) {
        _ if !target.contains("/configmaps?") => Request::Discovery,
        (Some(version), _) => Request::Watch(version),
        (None, Some(1)) => Request::Probe,
        (None, _) => Request::List,
    };
    script(request, &mut Reply(BufWriter::with_capacity(1 << 16, client)))
}
