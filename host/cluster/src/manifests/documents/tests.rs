use super::{field_lines, for_each};

/// Each document as `line json`, and each error as `line! problem`.
fn read(name: &str, text: &str) -> Vec<String> {
    let mut found = Vec::new();
    for_each(name, text, |document| {
        found.push(match document {
            Ok(document) => format!("{} {}", document.line, document.json),
            Err(error) => format!("{}! {}", error.line.unwrap(), error.problem),
        });
    });
    found
}

#[track_caller]
fn assert_read(text: &str, starts: &[&str]) {
    let found = read("file.yaml", text);
    let fits = found.len() == starts.len() && found.iter().zip(starts).all(|(found, start)| found.starts_with(start));
    assert!(fits, "{text:?} gave {found:#?}");
}

#[test]
fn a_merge_key_overrides_the_keys_above_it_and_its_first_map_wins() {
    assert_read("a: 1\n<<: [{a: 2, b: 2}, {a: 3, c: 3}]\nb: 4\n", &[r#"1 {"c":3,"a":2,"b":4}"#]);
    assert_read("a: &a [{b: 1}]\n<<: *a\n", &["2! `<<` needs a map"]);
}

#[test]
fn thousands_of_documents_keep_their_order_with_anchors_and_errors_among_them() {
    let document = |number: usize| match number {
        2500 => ("a: [".to_owned(), "!".to_owned()),
        _ if number.is_multiple_of(7) => {
            (format!("{{a: &x {number}, b: *x}}"), format!(r#" {{"a":{number},"b":{number}}}"#))
        }
        _ => (format!("a: {number}"), format!(r#" {{"a":{number}}}"#)),
    };
    let text: String = (0..4500).map(|number| format!("---\n{}\n", document(number).0)).collect();
    let found = read("file.yaml", &text);
    assert_eq!(found.len(), 4500);
    for (number, found) in found.iter().enumerate() {
        assert!(found.trim_start_matches(char::is_numeric).starts_with(&document(number).1), "{number}: {found}");
    }
}

#[test]
fn numbers_are_those_that_kubectl_sends() {
    assert_read("[27e51943, 8080.0, 1e3, 0644, 09, 1_000, 1:30]", &[r#"1 ["27e51943",8080,1000,420,9,1000,"1:30"]"#]);
    assert_read(r#"{"a": [8080.0, 1e3, 0.5, "1.0"]}"#, &[r#"1 {"a": [8080, 1000, 0.5, "1.0"]}"#]);
    assert_read("{\n\"a\": 1e999}", &["2! this number is out of range"]);
}

#[test]
fn each_document_may_start_with_a_byte_order_mark() {
    assert_read("a: 1\n---\n\u{feff}b: 2\n", &[r#"1 {"a":1}"#, r#"3 {"b":2}"#]);
}

#[test]
fn a_unicode_line_separator_ends_a_comment_and_is_not_counted_as_a_line() {
    assert_read("# note\u{2028}a: 1\n---\nb: 2", &[r#"1 {"a":1}"#, r#"3 {"b":2}"#]);
}

#[test]
fn lines_are_counted_across_documents_with_any_line_end() {
    for end in ["\n", "\r\n", "\r\r\n"] {
        let text = "a: 1\n...\n---\n\n# note\nb: 2\n---\n---\nc: 3\nd: *unknown".replace('\n', end);
        assert_read(&text, &[r#"1 {"a":1}"#, r#"6 {"b":2}"#, "10! this alias has no anchor"]);
    }
    assert_read("\ra: 1\rb: [", &["3! this bracket is never closed"]);
}

#[test]
fn text_that_kubectl_drops_is_an_error_after_the_document_that_it_sends() {
    for text in ["a: 1\n...\nb: 2\n", "  a: 1\n\nb: 2\n", "a: 1\r---\rb: 2\r", "{a: 1}\n\n{b: 2}\n"] {
        assert_read(text, &[r#"1 {"a":1}"#, "3! kubectl ignores the text"]);
    }
}

#[test]
fn reading_goes_on_after_a_broken_document() {
    assert_read("a: 'x\n---\nb: 2\n--- c\nd: 4\n---\ne: 5", &["1! this quote", "3 {", "4! kubectl allows only", "7 {"]);
    assert_read("{}\n{}\n{\n,}\n---\na: 1", &["1 {}", "2 {}", "4! key must be a string in JSON", "6 {"]);
    assert_eq!(read("file.json", "{}\n{a: 1}"), ["1 {}", "2! key must be a string in JSON"]);
}

#[test]
fn the_tenth_error_counts_the_later_ones_and_good_documents_are_still_read() {
    let found = read("file.yaml", &("[\n---\n".repeat(25) + "a: 1"));
    assert_eq!(found.len(), 11);
    assert_eq!(found[9], r#"51 {"a":1}"#);
    assert_eq!(found[10], "19! this bracket is never closed (and 15 more of the file's documents cannot be read)");
}

#[test]
fn aliases_count_towards_the_depth_and_anchors_towards_their_own_limit() {
    let nested = |inner: &str| format!("{}{inner}{}", "[".repeat(63), "]".repeat(63));
    assert_read(&format!("a: &a {}\nb: {}", nested("1"), nested("*a")), &["1 {"]);
    assert_read(&format!("a: &a {}\nb: {}", nested("[]"), nested("*a")), &["2! this is nested past the limit"]);
    let anchors = format!("{}{}{}", "&a [".repeat(100), "x".repeat(1 << 20), "]".repeat(100));
    assert_read(&anchors, &["1! the document is past the limit on anchored values"]);
}

#[track_caller]
fn assert_lines(name: &str, text: &str, expected: &[(u64, &str, Option<u64>)]) {
    let wanted: Vec<_> = expected.iter().map(|(line, pointer, _)| (*line, pointer.parse().unwrap())).collect();
    let lines = field_lines(name, text, &wanted);
    let found: Vec<_> =
        expected.iter().zip(lines).map(|((line, pointer, _), found)| (*line, *pointer, found)).collect();
    assert_eq!(found, expected);
}

#[test]
fn a_yaml_field_has_the_line_of_its_key_or_of_its_deepest_ancestor() {
    let text = "broken: [
---
# note
base: &base
  user: 0
  group: 0
list:
  - name: a
    context: *base
  -
    user: 1
    <<: [*base]
    group: 1
  - [x,
     y]
yes: {a/b: 1}
---
other: 1
";
    let expected = [
        (18, "/other", Some(18)),
        (4, "/list/0/context", Some(9)),
        (4, "/list/0/context/user", Some(5)),
        (4, "/list/1", Some(10)),
        (4, "/list/1/user", Some(5)),
        (4, "/list/1/group", Some(13)),
        (4, "/list/2/1", Some(15)),
        (4, "/list/3/name", Some(7)),
        (4, "/list/0/name/deeper", Some(8)),
        (4, "/true/a~1b", Some(16)),
        (4, "/missing", Some(4)),
        (1, "/broken", None),
        (5, "/user", None),
    ];
    assert_lines("file.yaml", text, &expected);
    assert_lines("file.yaml", &text.replace('\n', "\r\n"), &expected);
}

#[test]
fn a_json_field_has_the_line_of_its_last_key() {
    let text = "{\"a\": 1}\n\n{\"a\": {\"b\": 1},\n\"a\":\n{\"c\": [1.0,\n{\n\"d\": 1}]}}";
    let expected = [(3, "/a/c/1/d", Some(7)), (3, "/a/c/1", Some(6)), (3, "/a/b", Some(4)), (1, "/a", Some(1))];
    assert_lines("file.json", text, &expected);
    assert_lines("stdin", text, &expected);
}
