//! JSON that is safe to show.

use kubehook_cluster::text::acts_on_terminal;

/// Escapes every character that a terminal would act on. JSON itself escapes only the characters below U+0020.
pub fn printable(json: &str) -> String {
    let mut text = String::with_capacity(json.len());
    for c in json.chars() {
        if c > ' ' && acts_on_terminal(c) { text += &format!("\\u{:04x}", u32::from(c)) } else { text.push(c) }
    }
    text
}
