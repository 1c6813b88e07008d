//! The host's log, on stderr.

use std::fmt::{self, Write as _};
use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;

use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use crate::text::printable;

/// Records that may wait for stderr. Later ones are dropped and counted, so that nothing waits for the log.
const BUFFERED_RECORDS: usize = 8192;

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
            None => targets.with_target("kubehook", level).with_target("plugin", level),
        })
    })
}

/// Logs until the guard is dropped, which writes out what is left.
pub fn start(filter: Targets) -> WorkerGuard {
    let (writer, guard) =
        NonBlockingBuilder::default().buffered_lines_limit(BUFFERED_RECORDS).thread_name("log").finish(io::stderr());
    let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let format = Line { colour, dropped: writer.error_counter(), reported: AtomicUsize::new(0) };
    tracing_subscriber::registry()
        .with(filter)
        .with(tracing_subscriber::fmt::layer().event_format(format).with_writer(writer))
        .init();
    guard
}

/// `TIME LEVEL key=value…: message`, with all text made printable here, in one place.
struct Line {
    colour: bool,
    dropped: ErrorCounter,
    reported: AtomicUsize,
}

impl Line {
    fn write(&self, writer: &mut Writer<'_>, level: Level, text: &str) -> fmt::Result {
        let (time, text) = (humantime::format_rfc3339_millis(SystemTime::now()), printable(text));
        let colour = match level {
            Level::ERROR => 31,
            Level::WARN => 33,
            _ => 32,
        };
        if self.colour {
            writeln!(writer, "\x1b[2m{time}\x1b[0m \x1b[{colour}m{level:>5}\x1b[0m {text}")
        } else {
            writeln!(writer, "{time} {level:>5} {text}")
        }
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for Line {
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        // The count is a running total, since this record may itself be dropped.
        let dropped = self.dropped.dropped_lines();
        if self.reported.swap(dropped, Ordering::Relaxed) < dropped {
            self.write(
                &mut writer,
                Level::WARN,
                &format!("stderr is read too slowly: {dropped} log records dropped so far"),
            )?;
        }
        let mut parts = Parts::default();
        event.record(&mut parts);
        let separator = if parts.fields.is_empty() { "" } else { ": " };
        self.write(
            &mut writer,
            *event.metadata().level(),
            &[parts.fields.trim_start(), separator, &parts.message].concat(),
        )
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
