//! Unified diffs of JSON values, as YAML.

use std::time::Duration;

use kubehook_cluster::text::shortened;
use kubehook_cluster::yaml;
use serde_json::Value;
use similar::{Change, ChangeTag, TextDiff};

const CONTEXT_LINES: usize = 3;
/// A long line that has not changed must not use up the room of those that have.
const MAX_CONTEXT_LINE_BYTES: usize = 200;
const MAX_DIFF_BYTES: usize = 16 << 10;
/// After this long, a diff is completed with more lines than it needs.
const TIME_LIMIT: Duration = Duration::from_millis(200);

/// The lines that differ, in context, or an empty text. Null stands for nothing.
pub fn diff(before: &Value, after: &Value) -> String {
    let [before, after] =
        [before, after].map(|value| if value.is_null() { String::new() } else { yaml::to_text(value) });
    let lines = TextDiff::configure().timeout(TIME_LIMIT).diff_lines(&before, &after);
    let mut unified = lines.unified_diff();
    let hunks = unified.context_radius(CONTEXT_LINES).iter_hunks();
    let text = hunks.map(|hunk| hunk.iter_changes().map(show_line).collect::<String>());
    shortened(&text.collect::<Vec<_>>().join("  …\n"), MAX_DIFF_BYTES)
}

fn show_line(line: Change<&str>) -> String {
    let limit = if line.tag() == ChangeTag::Equal { MAX_CONTEXT_LINE_BYTES } else { MAX_DIFF_BYTES };
    format!("{} {}\n", line.tag(), shortened(line.value().trim_end_matches('\n'), limit))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_long_line_beside_a_change_does_not_hide_it() {
        let [before, after] = [1, 2].map(|value| json!({"a": "x".repeat(50_000), "b": value}));
        let diff = super::diff(&before, &after);
        assert!(diff.ends_with("…\n- b: 1\n+ b: 2\n") && diff.len() < 300, "{diff}");
    }
}
