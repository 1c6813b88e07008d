//! The messages between the host and a compiler process, over a Unix socket that is the process's stdin.
//!
//! The host sends the module, and keeps the socket open for as long as it wants the result. The process sends one reply
//! and exits. The exit code carries no meaning, since a host that inherits an ignored `SIGCHLD` cannot read it.

use std::io::{self, Read, Write};

/// The environment variable that makes the program a compiler process. Its value is the host's engine fingerprint.
pub const ENGINE_VARIABLE: &str = "KUBEHOOK_INTERNAL_COMPILER";

/// The environment variable that names the compile cache's folder to a compiler process.
pub const CACHE_VARIABLE: &str = "KUBEHOOK_INTERNAL_COMPILE_CACHE";

/// What the body of a reply is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplyKind {
    /// Native code.
    Compiled,
    /// wasmtime's reason for refusing the module.
    Invalid,
    /// An error or a panic of the process itself.
    Failed,
    /// Nothing, since the process has another engine fingerprint than the host.
    OtherEngine,
}

/// The bytes that precede a module or a reply's body.
pub fn length_prefix(body: &[u8]) -> [u8; 8] {
    (body.len() as u64).to_le_bytes()
}

pub fn read_module(mut socket: impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 8];
    socket.read_exact(&mut length)?;
    let mut module = vec![0; u64::from_le_bytes(length).try_into().map_err(io::Error::other)?];
    socket.read_exact(&mut module)?;
    Ok(module)
}

pub fn write_reply(mut socket: impl Write, kind: ReplyKind, body: &[u8]) -> io::Result<()> {
    socket.write_all(&[kind as u8])?;
    socket.write_all(&length_prefix(body))?;
    socket.write_all(body)
}

/// The kind and the body of a reply, if it is complete.
pub fn parse_reply(reply: &[u8]) -> Option<(ReplyKind, &[u8])> {
    let (tag, rest) = reply.split_first()?;
    let (length, body) = rest.split_first_chunk()?;
    let kinds = [ReplyKind::Compiled, ReplyKind::Invalid, ReplyKind::Failed, ReplyKind::OtherEngine];
    let kind = kinds.into_iter().find(|kind| *kind as u8 == *tag)?;
    (*length == length_prefix(body)).then_some((kind, body))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_complete_reply_is_parsed() {
        let mut reply = Vec::new();
        write_reply(&mut reply, ReplyKind::Compiled, b"code").unwrap();
        assert_eq!(parse_reply(&reply), Some((ReplyKind::Compiled, &b"code"[..])));
        assert!((0..reply.len()).all(|length| parse_reply(&reply[..length]).is_none()));
    }
}
