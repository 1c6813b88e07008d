//! One log record as a line. This is the one place that escapes terminal control characters in the log.

use std::fmt;
use std::time::SystemTime;

use kubehook_capabilities::PLUGIN_TARGET;
use kubehook_cluster::text::printable;
use serde_json::Value;
use tracing::field::{Field, Visit};
use tracing::{Event, Level};

use crate::json;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// TIME LEVEL key=value: message
    Text,
    /// One object per line
    Json,
}

#[derive(Clone, Copy)]
pub enum Style {
    Plain,
    Coloured,
    Json,
}

/// The message and the other fields of a tracing event or span.
#[derive(Default)]
pub struct Fields {
    pub message: String,
    pub others: Vec<(&'static str, Value)>,
}

pub struct Record {
    level: Level,
    is_from_plugin: bool,
    fields: Fields,
}

impl Record {
    pub fn of(event: &Event<'_>) -> Self {
        let metadata = event.metadata();
        let mut fields = Fields::default();
        event.record(&mut fields);
        Self { level: *metadata.level(), is_from_plugin: metadata.target() == PLUGIN_TARGET, fields }
    }

    pub fn of_host(level: Level, message: String) -> Self {
        Self { level, is_from_plugin: false, fields: Fields { message, others: Vec::new() } }
    }
}

impl Style {
    pub fn new(format: Format, is_on_terminal: bool) -> Self {
        match format {
            Format::Json => Self::Json,
            Format::Text if is_on_terminal && std::env::var_os("NO_COLOR").is_none() => Self::Coloured,
            Format::Text => Self::Plain,
        }
    }

    pub fn line(self, Record { level, is_from_plugin, fields }: Record) -> String {
        let time = humantime::format_rfc3339_millis(SystemTime::now());
        let colour = match level {
            Level::ERROR => 31,
            Level::WARN => 33,
            _ => 32,
        };
        match self {
            Self::Plain => format!("{time} {level:>5} {fields}\n"),
            Self::Coloured => format!("\x1b[2m{time}\x1b[0m \x1b[{colour}m{level:>5}\x1b[0m {fields}\n"),
            Self::Json => {
                let level = level.as_str().to_lowercase();
                let source = if is_from_plugin { "plugin" } else { "host" };
                let first = [
                    ("time", time.to_string()),
                    ("level", level),
                    ("source", source.into()),
                    ("message", fields.message),
                ];
                let members = first.into_iter().map(|(name, text)| (name, Value::from(text))).chain(fields.others);
                let members: Vec<_> = members.map(|(name, value)| format!("{}:{value}", Value::from(name))).collect();
                json::printable(&format!("{{{}}}\n", members.join(",")))
            }
        }
    }
}

impl fmt::Display for Fields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<_> = self.others.iter().map(|(name, value)| format!("{name}={}", unquoted(value))).collect();
        let separator = if pairs.is_empty() { "" } else { ": " };
        f.write_str(&printable(&[&pairs.join(" "), separator, &self.message].concat()))
    }
}

/// Formats a value, with no quotes around a string.
pub fn unquoted(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl Visit for Fields {
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.others.push((field.name(), value.into()));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        match field.name() {
            "message" => self.message = format!("{value:?}"),
            name => self.others.push((name, format!("{value:?}").into())),
        }
    }
}
