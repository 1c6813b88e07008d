//! The plugins' way to the host's stdout.

use std::io::{self, BufWriter, Write};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use tokio::sync::{Notify, oneshot, watch};

/// With this much of its output unwritten, a plugin gets no further call.
const BUFFER_PER_PLUGIN: usize = 1 << 20;
/// A pause after each write, so that a burst of events costs few system calls.
const GATHER: Duration = Duration::from_millis(1);

enum Message {
    Lines(Vec<u8>, Arc<Backlog>),
    Flush(oneshot::Sender<()>),
}

#[derive(Default)]
struct Backlog {
    bytes: AtomicUsize,
    shrunk: Notify,
}

/// Writes the plugins' lines, whole and in order, from a thread of its own. Nothing is dropped: a
/// reader that is slow makes the plugins wait.
#[derive(Clone)]
pub struct Output {
    messages: Option<mpsc::Sender<Message>>,
    failure: watch::Receiver<Option<Arc<io::Error>>>,
}

impl Output {
    /// Starts the thread that writes to `sink`.
    pub fn new(sink: impl Write + Send + 'static) -> io::Result<Self> {
        let (messages, received) = mpsc::channel();
        let (report, failure) = watch::channel(None);
        thread::Builder::new().name("output".to_owned()).spawn(move || {
            let mut sink = Sink { writer: BufWriter::with_capacity(1 << 16, sink), report };
            while let Ok(first) = received.recv() {
                std::iter::once(first).chain(received.try_iter()).for_each(|message| sink.take(message));
                sink.attempt(Write::flush);
                thread::sleep(GATHER);
            }
        })?;
        Ok(Self { messages: Some(messages), failure })
    }

    /// An output that takes everything, and has no thread.
    pub fn nowhere() -> Self {
        Self { messages: None, failure: watch::channel(None).1 }
    }

    /// Waits until everything that was handed over has been written, or writing has failed.
    pub async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        if self.messages.as_ref().is_some_and(|messages| messages.send(Message::Flush(done)).is_ok()) {
            flushed.await.ok();
        }
    }

    /// Why writing stopped, if it has. Later lines go nowhere, so the host should end.
    pub fn failure(&self) -> Option<Arc<io::Error>> {
        self.failure.borrow().clone()
    }

    /// Waits until there is a [`failure`](Self::failure).
    pub async fn failed(&self) {
        if self.failure.clone().wait_for(Option::is_some).await.is_err() {
            std::future::pending::<()>().await;
        }
    }

    pub(crate) fn port(&self) -> OutputWriter {
        OutputWriter { messages: self.messages.clone(), backlog: Arc::default() }
    }
}

struct Sink<W: Write> {
    writer: BufWriter<W>,
    report: watch::Sender<Option<Arc<io::Error>>>,
}

impl<W: Write> Sink<W> {
    fn take(&mut self, message: Message) {
        match message {
            Message::Lines(lines, backlog) => {
                self.attempt(|writer| writer.write_all(&lines));
                if backlog.bytes.fetch_sub(lines.len(), SeqCst) >= BUFFER_PER_PLUGIN {
                    backlog.shrunk.notify_one();
                }
            }
            Message::Flush(done) => {
                self.attempt(Write::flush);
                done.send(()).ok();
            }
        }
    }

    fn attempt(&mut self, write: impl FnOnce(&mut BufWriter<W>) -> io::Result<()>) {
        if self.report.borrow().is_some() {
            return;
        }
        if let Err(error) = write(&mut self.writer) {
            self.report.send_replace(Some(Arc::new(error)));
        }
    }
}

/// One plugin's share of the output.
pub(crate) struct OutputWriter {
    messages: Option<mpsc::Sender<Message>>,
    backlog: Arc<Backlog>,
}

impl OutputWriter {
    pub fn write(&self, lines: Vec<u8>) {
        if let Some(messages) = &self.messages {
            self.backlog.bytes.fetch_add(lines.len(), SeqCst);
            // The thread lives for as long as any sender does.
            messages.send(Message::Lines(lines, Arc::clone(&self.backlog))).ok();
        }
    }

    pub async fn has_room(&self) {
        while self.backlog.bytes.load(SeqCst) >= BUFFER_PER_PLUGIN {
            self.backlog.shrunk.notified().await;
        }
    }
}
