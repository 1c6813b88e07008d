//! Writes the plugins' output to the host's stdout.

use std::io::{self, BufWriter, Write};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot, watch};

/// With this much of its output unwritten, a plugin gets no further call.
const BUFFER_PER_PLUGIN: usize = 1 << 20;
/// A pause after each write, so that a burst of events costs few system calls.
const WRITE_INTERVAL: Duration = Duration::from_millis(1);
const BLOCKED_AFTER: Duration = Duration::from_secs(1);

enum Message {
    Lines(Vec<u8>, Arc<OutputBacklog>),
    Flush(oneshot::Sender<()>),
}

/// The part of one plugin's output that has not been written.
#[derive(Default)]
pub struct OutputBacklog {
    bytes: AtomicUsize,
    decreased: Notify,
    /// When the plugin began to wait for room.
    full_since: Mutex<Option<Instant>>,
}

impl OutputBacklog {
    /// Whether the plugin has got no call for a while, because nobody reads its output.
    pub fn is_blocking(&self) -> bool {
        self.bytes.load(SeqCst) >= BUFFER_PER_PLUGIN
            && self.full_since.lock().is_some_and(|since| since.elapsed() >= BLOCKED_AFTER)
    }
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
        let (set_failure, failure) = watch::channel(None);
        thread::Builder::new().name("output".to_owned()).spawn(move || {
            let mut sink = Sink { writer: BufWriter::with_capacity(1 << 16, sink), failure: set_failure };
            while let Ok(first) = received.recv() {
                std::iter::once(first).chain(received.try_iter()).for_each(|message| sink.handle(message));
                sink.try_write(Write::flush);
                thread::sleep(WRITE_INTERVAL);
            }
        })?;
        Ok(Self { messages: Some(messages), failure })
    }

    /// An output that discards everything, and has no thread.
    pub fn discard() -> Self {
        Self { messages: None, failure: watch::channel(None).1 }
    }

    /// Waits until everything that was handed over has been written, or writing has failed.
    pub async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        if self.messages.as_ref().is_some_and(|messages| messages.send(Message::Flush(done)).is_ok()) {
            flushed.await.ok();
        }
    }

    /// Why writing stopped, if it has. Later lines are discarded, so the host should end.
    pub fn failure(&self) -> Option<Arc<io::Error>> {
        self.failure.borrow().clone()
    }

    /// Waits until there is a [`failure`](Self::failure).
    pub async fn failed(&self) {
        if self.failure.clone().wait_for(Option::is_some).await.is_err() {
            std::future::pending::<()>().await;
        }
    }

    pub(crate) fn writer(&self) -> OutputWriter {
        OutputWriter { messages: self.messages.clone(), unwritten: Arc::default() }
    }
}

struct Sink<W: Write> {
    writer: BufWriter<W>,
    failure: watch::Sender<Option<Arc<io::Error>>>,
}

impl<W: Write> Sink<W> {
    fn handle(&mut self, message: Message) {
        match message {
            Message::Lines(lines, unwritten) => {
                self.try_write(|writer| writer.write_all(&lines));
                if unwritten.bytes.fetch_sub(lines.len(), SeqCst) >= BUFFER_PER_PLUGIN {
                    unwritten.decreased.notify_one();
                }
            }
            Message::Flush(done) => {
                self.try_write(Write::flush);
                done.send(()).ok();
            }
        }
    }

    fn try_write(&mut self, write: impl FnOnce(&mut BufWriter<W>) -> io::Result<()>) {
        if self.failure.borrow().is_some() {
            return;
        }
        if let Err(error) = write(&mut self.writer) {
            self.failure.send_replace(Some(Arc::new(error)));
        }
    }
}

/// One plugin's share of the output.
#[derive(Clone)]
pub struct OutputWriter {
    messages: Option<mpsc::Sender<Message>>,
    unwritten: Arc<OutputBacklog>,
}

impl OutputWriter {
    pub fn write(&self, lines: Vec<u8>) {
        if let Some(messages) = &self.messages {
            self.unwritten.bytes.fetch_add(lines.len(), SeqCst);
            // The thread lives for as long as any sender does.
            messages.send(Message::Lines(lines, Arc::clone(&self.unwritten))).ok();
        }
    }

    pub async fn wait_for_room(&self) {
        while self.unwritten.bytes.load(SeqCst) >= BUFFER_PER_PLUGIN {
            self.unwritten.full_since.lock().get_or_insert_with(Instant::now);
            self.unwritten.decreased.notified().await;
            *self.unwritten.full_since.lock() = None;
        }
    }

    pub fn backlog(&self) -> Arc<OutputBacklog> {
        Arc::clone(&self.unwritten)
    }
}
