//! A guest's stdout and stderr, held in memory until its call ends.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use wasmtime::format_err;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

/// The most that one call may write to stdout.
pub const MAX_STDOUT_BYTES: usize = 32 << 20;
/// How much of the end of stderr is kept. A panic's message comes last.
const KEPT_STDERR_BYTES: usize = 64 << 10;
const LARGEST_WRITE: usize = 1 << 20;

/// The output that a guest has written.
#[derive(Debug, Default)]
pub struct CapturedOutput {
    /// All of stdout.
    pub stdout: Vec<u8>,
    /// The end of stderr.
    pub stderr: Vec<u8>,
    /// How many earlier lines of stderr were dropped.
    pub dropped_stderr_lines: usize,
}

#[derive(Clone)]
pub(crate) enum Capture {
    Stdout(Arc<Mutex<CapturedOutput>>),
    Stderr(Arc<Mutex<CapturedOutput>>),
}

impl Capture {
    fn append(&self, bytes: &[u8]) -> wasmtime::Result<()> {
        match self {
            Self::Stdout(printed) => {
                let stdout = &mut printed.lock().stdout;
                if stdout.len() + bytes.len() > MAX_STDOUT_BYTES {
                    return Err(format_err!(
                        "it wrote more to stdout than the limit of {} MiB per call",
                        MAX_STDOUT_BYTES >> 20
                    ));
                }
                stdout.extend_from_slice(bytes);
            }
            Self::Stderr(printed) => {
                let CapturedOutput { stderr, dropped_stderr_lines, .. } = &mut *printed.lock();
                stderr.extend_from_slice(bytes);
                if stderr.len() > 2 * KEPT_STDERR_BYTES {
                    let dropped = stderr.drain(..stderr.len() - KEPT_STDERR_BYTES);
                    *dropped_stderr_lines += dropped.filter(|byte| *byte == b'\n').count();
                }
            }
        }
        Ok(())
    }
}

impl IsTerminal for Capture {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Capture {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Capture {
    async fn ready(&mut self) {}
}

impl OutputStream for Capture {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.append(&bytes).map_err(StreamError::Trap)
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(LARGEST_WRITE)
    }

    /// Checks `count` first. The default method allocates whatever the guest asks for, before any limit is checked.
    fn write_zeroes(&mut self, count: usize) -> StreamResult<()> {
        if count > LARGEST_WRITE {
            return Err(StreamError::trap("it wrote more at once than the stream had allowed"));
        }
        self.write(vec![0; count].into())
    }
}

impl AsyncWrite for Capture {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(self.append(bytes).map(|()| bytes.len()).map_err(io::Error::other))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
