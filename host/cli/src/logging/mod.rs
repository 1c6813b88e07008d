//! The host's log, on stderr. Logging never blocks: records that stderr does not take in time are dropped and counted.

mod format;
pub mod progress;

use std::fmt::Display;
use std::io::{self, IsTerminal, Write as _};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use kubehook_capabilities::PLUGIN_TARGET;
use kubehook_cluster::text::printable;
use kubehook_informer::PROGRESS_TARGET;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::Context;
use tracing_subscriber::prelude::*;

pub use self::format::Format;
use self::format::{Record, Style};
use self::progress::Progress;

/// The most bytes that may wait for stderr. Plugins get half, so that they cannot crowd out the host.
const BUFFER_BYTES: usize = 8 << 20;
/// At exit, how long a stderr that nobody reads can delay the process.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// A bare level applies to the host and the plugins. Libraries stay off unless they are named: they
/// repeat errors that the host explains better, and at `debug` they show requests.
pub fn parse_filter(text: &str) -> Result<Targets, String> {
    text.split(',').try_fold(Targets::new(), |targets, directive| {
        let (named, level) =
            directive.split_once('=').map_or((None, directive), |(target, level)| (Some(target), level));
        let level: LevelFilter =
            level.trim().parse().map_err(|_| format!("{level:?} is not error, warn, info or debug"))?;
        Ok(match named {
            Some(target) => targets.with_target(target.trim(), level),
            None => with_kubehook_level(targets, level),
        })
    })
}

pub fn default_filter(level: LevelFilter) -> Targets {
    with_kubehook_level(Targets::new(), level)
}

fn with_kubehook_level(targets: Targets, level: LevelFilter) -> Targets {
    targets.with_target("kubehook", level).with_target(PLUGIN_TARGET, level)
}

/// Prints an error and its causes to stderr, whatever the log's level.
pub fn print_error(error: impl Display) {
    progress::above(|| eprintln!("error: {}", printable(&format!("{error:#}"))));
}

enum Message {
    Record(String),
    Flush(mpsc::Sender<()>),
}

#[derive(Default)]
struct Backlog {
    bytes: AtomicUsize,
    dropped: AtomicUsize,
    closed: AtomicBool,
}

/// Takes records from any thread, and writes them from one.
#[derive(Clone)]
pub struct Log {
    messages: mpsc::Sender<Message>,
    backlog: Arc<Backlog>,
    style: Style,
}

impl Log {
    /// Starts the thread that writes, and installs the global `tracing` subscriber.
    pub fn start(mut filter: Targets, format: Format) -> Self {
        let (messages, received) = mpsc::channel();
        let is_interactive = io::stderr().is_terminal() && format == Format::Text;
        let log = Self { messages, backlog: Arc::default(), style: Style::new(format, is_interactive) };
        if is_interactive {
            filter = filter.with_target(PROGRESS_TARGET, Level::INFO);
        }
        let writer = log.clone();
        thread::spawn(move || received.into_iter().for_each(|message| writer.write(message)));
        tracing_subscriber::registry().with(filter).with(log.clone()).with(is_interactive.then(Progress::start)).init();
        log
    }

    /// Drops every later record.
    pub fn close(&self) {
        self.backlog.closed.store(true, Relaxed);
        progress::end();
    }

    /// Prints the error that ended the command, whatever the level.
    pub fn print_fatal(&self, error: &anyhow::Error) {
        match self.style {
            Style::Json => eprint!("{}", self.style.line(Record::of_host(Level::ERROR, format!("{error:#}")))),
            _ => print_error(error),
        }
    }

    /// Waits until the remaining records are written, for at most [`FLUSH_TIMEOUT`].
    pub fn flush(&self) {
        let (done, flushed) = mpsc::channel();
        self.messages.send(Message::Flush(done)).ok();
        flushed.recv_timeout(FLUSH_TIMEOUT).ok();
    }

    fn write(&self, message: Message) {
        match message {
            Message::Record(mut record) => {
                let has_caught_up = self.backlog.bytes.fetch_sub(record.len(), Relaxed) == record.len();
                if has_caught_up && let dropped @ 1.. = self.backlog.dropped.swap(0, Relaxed) {
                    let message = format!("dropped {dropped} log records: stderr was read too slowly");
                    record += &self.style.line(Record::of_host(Level::WARN, message));
                }
                progress::above(|| io::stderr().write_all(record.as_bytes())).ok();
            }
            Message::Flush(done) => drop(done.send(())),
        }
    }
}

impl<S: Subscriber> tracing_subscriber::Layer<S> for Log {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if self.backlog.closed.load(Relaxed) {
            return;
        }
        let room = if event.metadata().target() == PLUGIN_TARGET { BUFFER_BYTES / 2 } else { BUFFER_BYTES };
        if self.backlog.bytes.load(Relaxed) >= room {
            self.backlog.dropped.fetch_add(1, Relaxed);
            return;
        }
        let record = self.style.line(Record::of(event));
        self.backlog.bytes.fetch_add(record.len(), Relaxed);
        self.messages.send(Message::Record(record)).ok();
    }
}
