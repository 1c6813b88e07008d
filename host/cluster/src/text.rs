//! Makes untrusted text safe for a terminal or a log.

/// Escapes control characters, and indents every line after the first so that none can pass for a record.
pub fn printable(text: &str) -> String {
    text.trim_end().split('\n').map(one_line).collect::<Vec<_>>().join("\n  ")
}

/// Escapes control characters, line ends included.
pub fn one_line(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if acts_on_terminal(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// Whether `c` is a control character other than a tab, or breaks or reorders a line.
pub fn acts_on_terminal(c: char) -> bool {
    c.is_control() && c != '\t' || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// At most `bytes` of `text`, and then `…` if there was more.
pub fn shortened(text: &str, bytes: usize) -> String {
    let (kept, rest) = text.split_at(text.floor_char_boundary(bytes));
    format!("{kept}{}", if rest.is_empty() { "" } else { "…" })
}

/// The innermost cause of an error, which says what happened, and quotes no URL that may be secret.
pub fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

#[cfg(test)]
mod tests {
    use super::printable;

    #[test]
    fn text_cannot_move_the_cursor_or_start_a_record() {
        assert_eq!(printable("é\u{1b}[2J\r\nERROR x\u{202e}\n"), "é\\u{1b}[2J\\r\n  ERROR x\\u{202e}");
    }
}
