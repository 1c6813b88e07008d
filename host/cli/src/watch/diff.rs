//! An event for people: a heading, and each field that changed, under the path that `wait` takes for it.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use kubehook_capabilities::MASK;
use kubehook_cluster::Object;
use kubehook_cluster::text::one_line;
use kubehook_informer::{Change, Event};
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use crate::secret;

/// These fields are left out: the heading shows them, or they say nothing about what changed.
const IGNORED_FIELDS: [&str; 8] = [
    ".apiVersion",
    ".kind",
    ".metadata.creationTimestamp",
    ".metadata.generation",
    ".metadata.name",
    ".metadata.namespace",
    ".metadata.resourceVersion",
    ".metadata.uid",
];
/// After this long, a text diff stops searching for the shortest result.
const DIFF_TIMEOUT: Duration = Duration::from_millis(200);

/// Each discriminant is the style's ANSI code.
#[derive(Clone, Copy)]
enum Style {
    Plain = 0,
    Heading = 1,
    Removed = 31,
    Added = 32,
}

struct DiffWriter {
    text: String,
    colour: bool,
    is_secret: bool,
}

pub fn render(event: &Event, time: SystemTime, colour: bool) -> String {
    let mut diff = DiffWriter { text: String::new(), colour, is_secret: event.object.kind().is_secret() };
    let note = match event.change {
        Change::Add { initial: true } => " (initial)",
        Change::Delete { final_state_unknown: true } => " (final state unknown)",
        _ if event.merged => " (several changes)",
        _ => "",
    };
    let time = humantime::format_rfc3339_seconds(time);
    let action = event.change.kind().as_str();
    diff.line(Style::Heading, &format!("{time} {action} {}{note}", event.object));
    match &event.change {
        Change::Add { initial: false } => diff.objects(None, &event.object),
        Change::Update { old } => diff.objects(Some(old), &event.object),
        _ => {}
    }
    diff.text
}

impl DiffWriter {
    fn objects(&mut self, old: Option<&Object>, new: &Object) {
        match (old.map(Object::parse::<Value>).transpose(), new.parse::<Value>()) {
            (Ok(old), Ok(new)) => self.field("", old.as_ref(), Some(&new)),
            _ => self.line(Style::Plain, "  its fields cannot be compared; -o json shows them"),
        }
    }

    fn field(&mut self, path: &str, old: Option<&Value>, new: Option<&Value>) {
        if old == new || IGNORED_FIELDS.contains(&path) {
            return;
        }
        let sides = || old.into_iter().chain(new);
        let keys: BTreeSet<_> = sides().filter_map(Value::as_object).flat_map(|fields| fields.keys()).collect();
        let length = sides().filter_map(Value::as_array).map(Vec::len).max().unwrap_or_default();
        let is_hidden = self.is_secret && path.split('.').nth(1) == Some(secret::VALUES);
        let has_lines = sides().filter_map(Value::as_str).any(|text| text.contains('\n'));

        if !keys.is_empty() && sides().all(Value::is_object) {
            for key in keys {
                let [old, new] = [old, new].map(|side| side?.get(key));
                self.field(&format!("{path}.{}", key.replace('.', "\\.")), old, new);
            }
        } else if length > 0 && sides().all(Value::is_array) {
            for index in 0..length {
                let [old, new] = [old, new].map(|side| side?.get(index));
                self.field(&format!("{path}[{index}]"), old, new);
            }
        } else if has_lines && !is_hidden && sides().all(Value::is_string) {
            let [old, new] = [old, new].map(|side| side.and_then(Value::as_str).unwrap_or_default());
            self.lines_of_text(path, old, new);
        } else {
            for (style, sign, value) in [(Style::Removed, '-', old), (Style::Added, '+', new)] {
                if let Some(value) = value {
                    let shown = if is_hidden { MASK.to_owned() } else { value.to_string() };
                    self.line(style, &format!("  {sign} {path}: {shown}"));
                }
            }
        }
    }

    fn lines_of_text(&mut self, path: &str, old: &str, new: &str) {
        self.line(Style::Plain, &format!("    {path}:"));
        for change in TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(old, new).iter_all_changes() {
            let style = match change.tag() {
                ChangeTag::Equal => continue,
                ChangeTag::Delete => Style::Removed,
                ChangeTag::Insert => Style::Added,
            };
            self.line(style, &format!("  {}   {}", change.tag(), change.value().trim_end_matches('\n')));
        }
    }

    /// All text passes through here, so none of it can act on the terminal.
    fn line(&mut self, style: Style, text: &str) {
        let text = one_line(text);
        self.text += &if self.colour { format!("\x1b[{}m{text}\x1b[0m\n", style as u8) } else { text + "\n" };
    }
}

#[cfg(test)]
mod tests {
    use kubehook_cluster::{Clock, MemoryCluster};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_terminal_gets_the_old_value_in_red_and_the_new_in_green() -> anyhow::Result<()> {
        let cluster = MemoryCluster::new(Clock::system());
        let put = |value| {
            cluster.apply(
                json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"k": value}}),
            )
        };
        let event = Event::new(Change::Update { old: put("1")? }, put("2")?);
        let expected = [
            "\x1b[1m1970-01-01T00:00:00Z update ConfigMap/default/a\x1b[0m\n",
            "\x1b[31m  - .data.k: \"1\"\x1b[0m\n",
            "\x1b[32m  + .data.k: \"2\"\x1b[0m\n",
        ];
        assert_eq!(render(&event, SystemTime::UNIX_EPOCH, true), expected.concat());
        Ok(())
    }
}
