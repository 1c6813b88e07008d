//! Named formats, such as `format.dns1123Label()`. Their complaints are the API server's, since messages quote them.

use super::{Overload, Timestamp, Url, compile_regex};
use crate::Value::{self, String as Text};

/// A rule for the form of a string.
#[derive(Debug)]
pub struct Format {
    pub(crate) name: &'static str,
    complaints: fn(&str) -> Vec<String>,
}

macro_rules! formats {
    ($($name:literal => $complaints:expr,)*) => {
        const FORMATS: &[Format] = &[$(Format { name: $name, complaints: $complaints }),*];

        pub(super) const OVERLOADS: &[Overload] = &[
            $(overload!(function concat!("format.", $name), [] => named($name).unwrap_or(Value::Null)),)*
            overload!(function "format.named", [Text(name)] => Value::optional(named(name))),
            overload!(method "validate", Scan, [Value::Format(format), Text(text)] => {
                let complaints = (format.complaints)(text);
                Value::optional((!complaints.is_empty()).then(|| complaints.into_iter().collect()))
            }),
        ];
    };
}

formats! {
    "dns1123Label" => dns_1123_label,
    "dns1123LabelPrefix" => |text| dns_1123_label(&completed(text)),
    "dns1123Subdomain" => |text| DNS_1123_SUBDOMAIN.complaints(text),
    "dns1123SubdomainPrefix" => |text| DNS_1123_SUBDOMAIN.complaints(&completed(text)),
    "dns1035Label" => |text| DNS_1035_LABEL.complaints(text),
    "dns1035LabelPrefix" => |text| DNS_1035_LABEL.complaints(&completed(text)),
    "qualifiedName" => qualified_name,
    "labelValue" => |text| LABEL_VALUE.complaints(text),
    "uri" => |text| Vec::from_iter(Url::parse_request(text).err()),
    "uuid" => |text| unless(is_match("(?i)[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", text), "does not match the UUID format"),
    "byte" => |text| unless(!text.is_empty() && text.len() % 4 == 0 && is_match("[A-Za-z0-9+/]*={0,2}", text), "invalid base64"),
    "date" => |text| unless(Timestamp::parse(&format!("{text}T00:00:00Z")).is_some(), "invalid date"),
    "datetime" => |text| unless(Timestamp::parse(&text.to_ascii_uppercase()).is_some(), "invalid datetime"),
}

struct NameRule {
    max_length: usize,
    pattern: &'static str,
    description: &'static str,
    examples: &'static [&'static str],
}

const DNS_1123_LABEL: NameRule = NameRule {
    max_length: 63,
    pattern: "[a-z0-9]([-a-z0-9]*[a-z0-9])?",
    description: "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', \
        and must start and end with an alphanumeric character",
    examples: &["my-name", "123-abc"],
};

const DNS_1123_SUBDOMAIN: NameRule = NameRule {
    max_length: 253,
    pattern: r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*",
    description: "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', \
        and must start and end with an alphanumeric character",
    examples: &["example.com"],
};

const DNS_1035_LABEL: NameRule = NameRule {
    max_length: 63,
    pattern: "[a-z]([-a-z0-9]*[a-z0-9])?",
    description: "a DNS-1035 label must consist of lower case alphanumeric characters or '-', \
        start with an alphabetic character, and end with an alphanumeric character",
    examples: &["my-name", "abc-123"],
};

const NAME_PART: NameRule = NameRule {
    max_length: 63,
    pattern: "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]",
    description: "must consist of alphanumeric characters, '-', '_' or '.', \
        and must start and end with an alphanumeric character",
    examples: &["MyName", "my.name", "123-abc"],
};

const LABEL_VALUE: NameRule = NameRule {
    max_length: 63,
    pattern: "(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?",
    description: "a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or '.', \
        and must start and end with an alphanumeric character",
    examples: &["MyValue", "my_value", "12345"],
};

impl NameRule {
    fn complaints(&self, text: &str) -> Vec<String> {
        let length =
            unless(text.len() <= self.max_length, &format!("must be no more than {} characters", self.max_length));
        [length, unless(is_match(self.pattern, text), &self.explanation())].concat()
    }

    fn explanation(&self) -> String {
        let examples = Vec::from_iter(self.examples.iter().map(|example| format!("'{example}', "))).join(" or ");
        format!("{} (e.g. {examples}regex used for validation is '{}')", self.description, self.pattern)
    }
}

fn named(name: &str) -> Option<Value> {
    FORMATS.iter().find(|format| format.name == name).map(Value::Format)
}

fn unless(is_valid: bool, complaint: &str) -> Vec<String> {
    if is_valid { Vec::new() } else { vec![complaint.to_owned()] }
}

fn is_match(pattern: &str, text: &str) -> bool {
    compile_regex(&format!("^{pattern}$")).is_ok_and(|regex| regex.is_match(text))
}

/// A prefix may end in a dash. The API server replaces that, and the character before it, with a letter.
fn completed(prefix: &str) -> String {
    match prefix.strip_suffix('-').filter(|start| !start.is_empty()) {
        Some(start) => format!("{}a", &start[..start.floor_char_boundary(start.len() - 1)]),
        None => prefix.to_owned(),
    }
}

fn dns_1123_label(text: &str) -> Vec<String> {
    let mut complaints = DNS_1123_LABEL.complaints(text);
    if let Some(last) =
        complaints.last_mut().filter(|_| text.contains('.') && is_match(DNS_1123_SUBDOMAIN.pattern, text))
    {
        "must not contain dots".clone_into(last);
    }
    complaints
}

fn qualified_name(text: &str) -> Vec<String> {
    let part =
        |part: &str, complaints: Vec<String>| Vec::from_iter(complaints.iter().map(|why| format!("{part} part {why}")));
    let name =
        |name: &str| part("name", [unless(!name.is_empty(), "must be non-empty"), NAME_PART.complaints(name)].concat());
    match text.split('/').collect::<Vec<_>>()[..] {
        [only] => name(only),
        ["", last] => [vec!["prefix part must be non-empty".to_owned()], name(last)].concat(),
        [prefix, last] => [part("prefix", DNS_1123_SUBDOMAIN.complaints(prefix)), name(last)].concat(),
        _ => vec![format!(
            "a qualified name {} with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')",
            NAME_PART.explanation()
        )],
    }
}
