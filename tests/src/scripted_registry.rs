//! A scripted OCI registry on loopback, for tokens, redirects and what a real one cannot be made to send.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

/// What a client has sent.
pub struct Request {
    /// The method.
    pub method: String,
    /// The path, with its query.
    pub path: String,
    /// The `Host` header, which is the registry's address.
    pub host: String,
    /// The `Authorization` header, or the empty string.
    pub authorization: String,
    /// The body.
    pub body: Vec<u8>,
}

/// Serves `script` until the tests end, and returns its address. A connection closes when the script returns.
pub fn serve(script: impl Fn(Request, &mut TcpStream) -> io::Result<()> + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let script = Arc::new(script);
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let script = Arc::clone(&script);
            thread::spawn(move || script(read_request(&client)?, &mut client));
        }
    });
    address
}

/// Sends a reply. `status` may be followed by header lines.
pub fn reply(client: &mut TcpStream, status: &str, body: impl AsRef<[u8]>) -> io::Result<()> {
    write!(client, "HTTP/1.1 {status}\r\nConnection: close\r\n\r\n")?;
    client.write_all(body.as_ref())
}

fn read_request(client: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(client);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name| head.iter().find_map(|line| line.strip_prefix(name)).unwrap_or_default().to_owned();
    let word = |index| head.first().and_then(|line| line.split(' ').nth(index)).unwrap_or_default().to_owned();
    let mut body = vec![0; header("content-length: ").parse().unwrap_or(0)];
    reader.read_exact(&mut body)?;
    Ok(Request {
        method: word(0),
        path: word(1),
        host: header("host: "),
        authorization: header("authorization: "),
        body,
    })
}
