//! Unified diffs of JSON values, as YAML.

use std::time::Duration;

use kubehook_cluster::text::shortened;
use kubehook_cluster::yaml;
use serde_json::Value;
use similar::TextDiff;

const CONTEXT_LINES: usize = 3;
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
    let text = hunks.map(|hunk| hunk.iter_changes().map(|line| format!("{} {line}", line.tag())).collect::<String>());
    shortened(&text.collect::<Vec<_>>().join("  …\n"), MAX_DIFF_BYTES)
}
