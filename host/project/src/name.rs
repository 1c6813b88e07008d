//! The rules for a plugin's name.

use std::fmt;
use std::str::FromStr;

const MAX_BYTES: usize = 63;

/// A plugin's name. It must also be valid as the name of a file, a crate, a Go module and an npm package.
#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl FromStr for Name {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let is_word =
            |word: &str| !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'));
        let is_well_formed =
            name.len() <= MAX_BYTES && name.starts_with(char::is_alphabetic) && name.split(['-', '_']).all(is_word);
        match name {
            "kubehook" | "kubehook-sdk" | "kubehook_sdk" => Err(format!("`{name}` is the name of the SDK")),
            _ if is_well_formed => Ok(Self(name.to_owned())),
            _ => Err(format!(
                "a name is like `require-owner`: up to {MAX_BYTES} of a to z, digits and single `-` or `_`, \
                 with a letter first"
            )),
        }
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
