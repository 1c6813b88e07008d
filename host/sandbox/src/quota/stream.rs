//! An output stream to a file in a writable folder.

use std::fs::File;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use wasmtime_wasi::async_trait;
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};
use wasmtime_wasi::runtime::{AbortOnDropJoinHandle, spawn};

use super::folder::{Position, WritableFolder};

/// The most bytes that one write may have.
const MAX_WRITE_BYTES: usize = 64 << 10;

pub struct FileStream {
    folder: Arc<WritableFolder>,
    file: Arc<File>,
    position: Position,
    state: State,
}

enum State {
    Ready,
    Writing(AbortOnDropJoinHandle<io::Result<()>>),
    /// The last write failed, and the guest has not been told yet.
    Failed(io::Error),
    Closed,
}

impl State {
    fn after(written: io::Result<()>) -> Self {
        written.map_or_else(Self::Failed, |()| Self::Ready)
    }
}

impl FileStream {
    pub fn new(folder: Arc<WritableFolder>, file: Arc<File>, position: Position) -> Self {
        Self { folder, file, position, state: State::Ready }
    }

    /// Advances the position past `bytes`, and returns the write that puts them there.
    fn next_write(&mut self, bytes: Bytes) -> StreamResult<impl Future<Output = io::Result<()>> + use<>> {
        if bytes.len() > self.check_write()? {
            return Err(StreamError::trap("it wrote more to a file stream than `check-write` allowed"));
        }
        let position = self.position;
        if let Position::At(offset) = &mut self.position {
            *offset = offset.saturating_add(bytes.len() as u64);
        }
        Ok(Arc::clone(&self.folder).write(Arc::clone(&self.file), position, bytes))
    }
}

#[async_trait]
impl OutputStream for FileStream {
    fn check_write(&mut self) -> StreamResult<usize> {
        match std::mem::replace(&mut self.state, State::Closed) {
            State::Ready => {
                self.state = State::Ready;
                Ok(MAX_WRITE_BYTES)
            }
            writing @ State::Writing(_) => {
                self.state = writing;
                Ok(0)
            }
            State::Failed(error) => Err(StreamError::LastOperationFailed(error.into())),
            State::Closed => Err(StreamError::Closed),
        }
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if !bytes.is_empty() {
            self.state = State::Writing(spawn(self.next_write(bytes)?));
        }
        Ok(())
    }

    /// The stream has no buffer besides the running write, for which `check_write` makes the guest wait.
    fn flush(&mut self) -> StreamResult<()> {
        self.check_write().map(drop)
    }

    async fn blocking_write_and_flush(&mut self, mut bytes: Bytes) -> StreamResult<()> {
        self.ready().await;
        while !bytes.is_empty() {
            let chunk = bytes.split_to(bytes.len().min(MAX_WRITE_BYTES));
            self.state = State::after(self.next_write(chunk)?.await);
        }
        self.flush()
    }

    /// Waits for the running write, so that a guest cannot pile up writes by dropping their streams.
    async fn cancel(&mut self) {
        self.ready().await;
    }
}

#[async_trait]
impl Pollable for FileStream {
    async fn ready(&mut self) {
        if let State::Writing(write) = &mut self.state {
            self.state = State::after(write.await);
        }
    }
}
