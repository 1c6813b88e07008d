//! An HTTP and SOCKS5 proxy that leads every request to one port on loopback, whatever host it names.

use std::io;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

use super::pki::Pair;

pub struct ForwardProxy {
    pub port: u16,
    seen: Seen,
    _runtime: Runtime,
}

type Seen = Arc<Mutex<Vec<String>>>;

impl ForwardProxy {
    pub fn to(target: u16, tls: Option<&Pair>) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let port = listener.local_addr().unwrap().port();
        let tls = tls.map(|pair| TlsAcceptor::from(pair.server_config()));
        let seen = Seen::default();
        let log = Arc::clone(&seen);
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (tls, log) = (tls.clone(), Arc::clone(&log));
                tokio::spawn(async move {
                    match tls {
                        Some(tls) => serve(tls.accept(client).await?, target, &log).await,
                        None => serve(client, target, &log).await,
                    }
                });
            }
        });
        Self { port, seen, _runtime: runtime }
    }

    /// The first request of each connection since the last call: its method, its target, and perhaps a login.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.seen.lock())
    }
}

async fn serve(client: impl AsyncRead + AsyncWrite + Unpin, target: u16, seen: &Seen) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let mut server = TcpStream::connect(("127.0.0.1", target)).await?;
    let request = match client.fill_buf().await?.first() {
        Some(5) => socks_handshake(&mut client).await?,
        _ => http_handshake(&mut client, &mut server).await?,
    };
    seen.lock().push(request.trim_end().to_owned());
    client.flush().await?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

async fn http_handshake(
    client: &mut BufReader<impl AsyncRead + AsyncWrite + Unpin>,
    server: &mut TcpStream,
) -> io::Result<String> {
    let mut head = String::new();
    while client.read_line(&mut head).await? > 2 {}
    let login = head.lines().find(|line| line.to_lowercase().starts_with("proxy-authorization: basic "));
    let login = login.map(|line| BASE64_STANDARD.decode(line.rsplit(' ').next().unwrap()).unwrap()).unwrap_or_default();
    if head.starts_with("CONNECT ") {
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    } else {
        server.write_all(head.as_bytes()).await?;
    }
    Ok(format!("{} {}", head.split(" HTTP/").next().unwrap(), String::from_utf8(login).unwrap()))
}

async fn socks_handshake(client: &mut (impl AsyncRead + AsyncWrite + Unpin)) -> io::Result<String> {
    client.read_u8().await?;
    let has_login = counted(client).await?.contains(&2);
    client.write_all(&[5, if has_login { 2 } else { 0 }]).await?;
    let mut login = Vec::new();
    if has_login {
        client.read_u8().await?;
        login = [counted(client).await?, counted(client).await?].join(&b':');
        client.write_all(&[1, 0]).await?;
    }
    // The address is IPv4, or else a name. The port follows it.
    match client.read_u32().await?.to_be_bytes() {
        [.., 1] => drop(client.read_u32().await?),
        _ => drop(counted(client).await?),
    }
    client.read_u16().await?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    Ok(format!("SOCKS - {}", String::from_utf8(login).unwrap()))
}

/// Reads a length, and that many bytes.
async fn counted(client: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await?;
    Ok(bytes)
}
