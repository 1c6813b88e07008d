//! One call to a plugin, as the `recorder` plugin prints it.

use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Add,
    Update,
    Delete,
}

pub struct Call {
    /// The number of the host process that made the call.
    pub process: usize,
    /// An index into the list of plugins.
    pub plugin: usize,
    pub time: SystemTime,
    pub action: Action,
    pub name: String,
    pub version: u64,
    /// The version of an update's `old`.
    pub old_version: u64,
    pub is_initial: bool,
    pub is_merged: bool,
    pub is_inferred: bool,
    /// Whether this is a delete whose reason is not `deleted`.
    pub has_other_reason: bool,
    pub has_failed: bool,
    pub id: String,
}

impl Call {
    pub fn parse(process: usize, line: &str) -> Option<Self> {
        let mut words = line.split(' ');
        let plugin = words.next()?.parse().ok()?;
        let time = UNIX_EPOCH + Duration::from_micros(words.next()?.parse().ok()?);
        let action = match words.next()? {
            "add" => Action::Add,
            "update" => Action::Update,
            "delete" => Action::Delete,
            _ => return None,
        };
        let name = words.next()?.to_owned();
        let version = words.next()?.parse().ok()?;
        let old_version = words.next()?.parse().ok()?;
        let flags = words.next()?;
        Some(Self {
            process,
            plugin,
            time,
            action,
            name,
            version,
            old_version,
            is_initial: flags.contains("initial"),
            is_merged: flags.contains("merged"),
            is_inferred: flags.contains("inferred"),
            has_other_reason: flags.contains("other-reason"),
            has_failed: flags.contains("failed"),
            id: words.next()?.to_owned(),
        })
    }

    /// Whether the plugin finished with a change. An initial add announces none, unless one was merged into it.
    pub fn delivers_change(&self) -> bool {
        !self.has_failed && (!self.is_initial || self.is_merged)
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = humantime::format_rfc3339_millis(self.time);
        write!(f, "{time} process {}: {:?} {}", self.process, self.action, self.version)?;
        if self.action == Action::Update {
            write!(f, " from {}", self.old_version)?;
        }
        let flags = [
            ("initial", self.is_initial),
            ("merged", self.is_merged),
            ("inferred", self.is_inferred),
            ("other-reason", self.has_other_reason),
            ("failed", self.has_failed),
        ];
        flags.iter().filter(|(_, is_set)| *is_set).try_for_each(|(flag, _)| write!(f, ", {flag}"))?;
        write!(f, ", id {}", self.id)
    }
}
