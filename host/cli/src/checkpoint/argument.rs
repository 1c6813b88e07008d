//! The value of `--checkpoint`.

use std::path::PathBuf;
use std::str::FromStr;

use kubehook_runtime::Name;

use crate::cluster::parse_namespace;

/// How `--help` shows the value.
pub const VALUE_NAME: &str = "DIR|secret:[NS/]NAME|none";
const FORMS: &str = "it takes a folder, secret:[NAMESPACE/]NAME or none";
/// This limit leaves room for the suffixes of a shard and a segment.
const MAX_NAME_LENGTH: usize = 230;

/// Where a host keeps its checkpoint: `DIR`, `secret:[NAMESPACE/]NAME` or `none`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CheckpointArg {
    None,
    Folder(PathBuf),
    /// Secrets whose names start with `name`.
    Secret {
        namespace: Option<String>,
        name: String,
    },
}

impl FromStr for CheckpointArg {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.strip_prefix("secret:") {
            Some(reference) => parse_secret(reference),
            None if text == "none" => Ok(Self::None),
            None if text.is_empty() => Err(FORMS.to_owned()),
            None if resembles_another_form(text) => Err(format!("{FORMS}; for a folder of this name, write ./{text}")),
            None => Ok(Self::Folder(text.into())),
        }
    }
}

fn parse_secret(reference: &str) -> Result<CheckpointArg, String> {
    let (namespace, name) = match reference.split_once('/') {
        Some((namespace, name)) => (Some(parse_namespace(namespace)?), name),
        None => (None, reference),
    };
    if name.len() > MAX_NAME_LENGTH {
        return Err(format!("the name of a checkpoint's Secret has at most {MAX_NAME_LENGTH} characters"));
    }
    let name = Name::try_from(name.to_owned())?;
    Ok(CheckpointArg::Secret { namespace, name: name.as_str().to_owned() })
}

/// Whether `text` is more likely a mistyped `none` or `secret:` than a folder.
fn resembles_another_form(text: &str) -> bool {
    let has_scheme = text.split_once(':').is_some_and(|(scheme, _)| scheme.chars().all(|c| c.is_ascii_alphanumeric()));
    has_scheme || ["none", "off", "false", "secret"].iter().any(|word| text.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secret(namespace: Option<&str>, name: &str) -> CheckpointArg {
        CheckpointArg::Secret { namespace: namespace.map(str::to_owned), name: name.to_owned() }
    }

    #[test]
    fn each_form_is_read() {
        assert_eq!("none".parse(), Ok(CheckpointArg::None));
        assert_eq!("secret:ours".parse(), Ok(secret(None, "ours")));
        assert_eq!("secret:ops/ours.v1".parse(), Ok(secret(Some("ops"), "ours.v1")));
        for folder in ["state", "/var/lib/kubehook", "./none", "./secret:ours", "secret/ours", "runs/12:30"] {
            assert_eq!(folder.parse(), Ok(CheckpointArg::Folder(folder.into())));
        }
    }

    #[test]
    fn a_mistake_is_not_taken_for_a_folder() {
        let too_long = format!("secret:{}", "a".repeat(MAX_NAME_LENGTH + 1));
        for (text, problem) in [
            ("", FORMS),
            ("None", "write ./None"),
            ("off", "write ./off"),
            ("secrets:ops/ours", "write ./secrets:ops/ours"),
            ("s3://bucket", FORMS),
            ("secret:", "\"\" is not a name"),
            ("secret:ops/Ours", "\"Ours\" is not a name"),
            ("secret:ops/a/b", "\"a/b\" is not a name"),
            ("secret:team-*/ours", "not a pattern"),
            (&too_long, "at most 230 characters"),
        ] {
            let error = text.parse::<CheckpointArg>().unwrap_err();
            assert!(error.contains(problem), "{text}: {error}");
        }
    }
}
