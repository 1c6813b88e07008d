//! Two values as a diff of their YAML.

use kubehook_cluster::yaml;
use serde_json::{Value, json};
use similar::{Algorithm, TextDiff, capture_diff_slices};

const MAX_LINES: usize = 200;

pub fn of_values(expected: &Value, actual: &Value) -> String {
    with_legend(lines(&yaml::to_text(expected), &yaml::to_text(actual)))
}

/// Compares entry by entry. A diff of all lines would pair up lines from unrelated entries.
pub fn of_lists(expected: &[Value], actual: &[Value]) -> String {
    let [expected, actual] =
        [expected, actual].map(|list| list.iter().map(|entry| yaml::to_text(&json!([entry]))).collect::<Vec<_>>());
    let mut all = Vec::new();
    for operation in capture_diff_slices(Algorithm::Myers, &expected, &actual) {
        let expected = &expected[operation.old_range()];
        let actual = &actual[operation.new_range()];
        for index in 0..expected.len().max(actual.len()) {
            let [expected, actual] = [expected, actual].map(|entries| entries.get(index).map_or("", String::as_str));
            all.extend(lines(expected, actual));
        }
    }
    with_legend(all)
}

fn lines(expected: &str, actual: &str) -> Vec<String> {
    let diff = TextDiff::from_lines(expected, actual);
    diff.iter_all_changes().map(|line| format!("{} {}", line.tag(), line.value().trim_end_matches('\n'))).collect()
}

fn with_legend(mut lines: Vec<String>) -> String {
    if let Some(more @ 1..) = lines.len().checked_sub(MAX_LINES) {
        lines.truncate(MAX_LINES);
        lines.push(format!("and {more} more lines"));
    }
    format!("- expected\n+ actual\n\n{}\n", lines.join("\n"))
}
