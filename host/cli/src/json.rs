//! JSON that is safe to show.

use kubehook_cluster::text::acts_on_terminal;

/// The same JSON, with all that acts on a terminal escaped. JSON itself escapes only what is below a space.
pub fn printable(json: &str) -> String {
    let mut text = String::with_capacity(json.len());
    for c in json.chars() {
        if c > ' ' && acts_on_terminal(c) { text += &format!("\\u{:04x}", u32::from(c)) } else { text.push(c) }
    }
    text
}
