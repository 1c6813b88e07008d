//! The host's log, on stderr. Nothing ever waits for it: what stderr does not take is dropped and counted.

use std::fmt::{self, Write as _};
use std::io::{self, IsTerminal, Write as _};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, SystemTime};

use kubehook_capabilities::PLUGIN_TARGET;
use kubehook_cluster::text::printable;
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::Context;
use tracing_subscriber::prelude::*;

/// How much may wait for stderr. Plugins get half, so that a flood of theirs leaves room for the host.
const BUFFER_BYTES: usize = 8 << 20;
/// At exit, how long a stderr that nobody reads can hold things up.
const LAST_RECORDS_WITHIN: Duration = Duration::from_secs(2);

/// A bare level is that of the host and the plugins. Libraries stay off unless they are named: they
/// repeat errors that the host explains better, and at `debug` they show requests.
pub fn parse_filter(text: &str) -> Result<Targets, String> {
    text.split(',').try_fold(Targets::new(), |targets, directive| {
        let (named, level) =
            directive.split_once('=').map_or((None, directive), |(target, level)| (Some(target), level));
        let level: LevelFilter =
            level.trim().parse().map_err(|_| format!("{level:?} is not error, warn, info or debug"))?;
        Ok(match named {
            Some(target) => targets.with_target(target.trim(), level),
            None => with_own_level(targets, level),
        })
    })
}

pub fn own_lines(level: LevelFilter) -> Targets {
    with_own_level(Targets::new(), level)
}

fn with_own_level(targets: Targets, level: LevelFilter) -> Targets {
    targets.with_target("kubehook", level).with_target(PLUGIN_TARGET, level)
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

/// Writes `TIME LEVEL key=value…: message`, with all text made printable here, in one place.
#[derive(Clone)]
pub struct Log {
    messages: mpsc::Sender<Message>,
    backlog: Arc<Backlog>,
    colour: bool,
}

impl Log {
    /// Starts the thread that writes, and takes over `tracing`.
    pub fn start(filter: Targets) -> Self {
        let (messages, received) = mpsc::channel();
        let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        let log = Self { messages, backlog: Arc::default(), colour };
        let writer = log.clone();
        thread::spawn(move || received.into_iter().for_each(|message| writer.write(message)));
        tracing_subscriber::registry().with(filter).with(log.clone()).init();
        log
    }

    /// Takes no more records.
    pub fn close(&self) {
        self.backlog.closed.store(true, Relaxed);
    }

    /// Gives stderr a moment to take what is left.
    pub fn flush(&self) {
        let (done, flushed) = mpsc::channel();
        self.messages.send(Message::Flush(done)).ok();
        flushed.recv_timeout(LAST_RECORDS_WITHIN).ok();
    }

    fn write(&self, message: Message) {
        match message {
            Message::Record(mut record) => {
                let has_caught_up = self.backlog.bytes.fetch_sub(record.len(), Relaxed) == record.len();
                if has_caught_up && let dropped @ 1.. = self.backlog.dropped.swap(0, Relaxed) {
                    record += &self
                        .record(Level::WARN, &format!("dropped {dropped} log records: stderr was read too slowly"));
                }
                io::stderr().write_all(record.as_bytes()).ok();
            }
            Message::Flush(done) => drop(done.send(())),
        }
    }

    fn record(&self, level: Level, text: &str) -> String {
        let (time, text) = (humantime::format_rfc3339_millis(SystemTime::now()), printable(text));
        let colour = match level {
            Level::ERROR => 31,
            Level::WARN => 33,
            _ => 32,
        };
        if self.colour {
            format!("\x1b[2m{time}\x1b[0m \x1b[{colour}m{level:>5}\x1b[0m {text}\n")
        } else {
            format!("{time} {level:>5} {text}\n")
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
        let mut parts = Parts::default();
        event.record(&mut parts);
        let separator = if parts.fields.is_empty() { "" } else { ": " };
        let record =
            self.record(*event.metadata().level(), &[parts.fields.trim_start(), separator, &parts.message].concat());
        self.backlog.bytes.fetch_add(record.len(), Relaxed);
        self.messages.send(Message::Record(record)).ok();
    }
}

#[derive(Default)]
struct Parts {
    fields: String,
    message: String,
}

impl Visit for Parts {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        match field.name() {
            "message" => write!(self.message, "{value:?}"),
            name => write!(self.fields, " {name}={value:?}"),
        }
        .ok();
    }
}
