//! The messages that `docs/troubleshooting.md` quotes, against the host's source.

use std::fs;
use std::path::Path;

use kubehook_tests::in_repository;

/// Appends the code in the Rust files at or below `path`, without tests and comment lines.
fn read_code(path: &Path, code: &mut String) {
    if path.file_stem().is_some_and(|name| name == "tests") {
        return;
    }
    if path.is_dir() {
        for entry in fs::read_dir(path).unwrap() {
            read_code(&entry.unwrap().path(), code);
        }
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        let source = fs::read_to_string(path).unwrap();
        let lines = source.lines().map(str::trim_start).take_while(|line| *line != "mod tests {");
        for line in lines.filter(|line| !line.starts_with("//")) {
            // A backslash continues a string literal on the next line.
            match line.strip_suffix('\\') {
                Some(start) => code.push_str(start),
                None => code.extend([line, "\n"]),
            }
        }
    }
}

/// Whether `line` has the fixed parts of `message`, in order. A `…` separates those parts.
fn has_message(line: &str, message: &str) -> bool {
    let mut rest = line;
    for part in message.split('…') {
        let Some((_, after)) = rest.split_once(part) else { return false };
        rest = after;
    }
    true
}

#[test]
fn every_message_that_the_page_quotes_is_in_the_hosts_source() {
    let mut code = String::new();
    for package in fs::read_dir(in_repository("host")).unwrap() {
        read_code(&package.unwrap().path().join("src"), &mut code);
    }
    let page = fs::read_to_string(in_repository("docs/troubleshooting.md")).unwrap();
    let blocks = page.split("```text\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let messages: Vec<_> = blocks.flat_map(str::lines).collect();
    assert!(messages.len() > 20);

    let literals: Vec<_> = code.lines().filter(|line| line.contains('"')).collect();
    let is_in_source = |message: &str| literals.iter().any(|line| has_message(line, message));
    let missing: Vec<_> = messages.into_iter().filter(|message| !is_in_source(message)).collect();
    assert_eq!(missing, [""; 0]);
    assert!(!is_in_source("the checkpoint in … has no such message"));
}
