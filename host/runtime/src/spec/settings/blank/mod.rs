//! Refuses a key that has no value, which is what commenting out its last entry leaves.
//!
//! Read as left out, such a key could widen a waiver, a subscription or a grant. So every key needs a value, unless
//! it is listed here.

use std::fmt;

use kubehook_cluster::yaml;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;

/// The keys for which no value means nothing, or a default that allows and selects no more. `[]` is any entry of a
/// list. An entry of `owns` counts as one of `subscriptions`.
const MAY_BE_BLANK: [&str; 20] = [
    "module",
    "config",
    "configFrom",
    "configMaps",
    "allow",
    "allow.kubernetes",
    "allow.kubernetes[].namespaces",
    "allow.kubernetes[].excludeNamespaces",
    "allow.kubernetes[].names",
    "allow.http",
    "allow.files",
    "allow.files[].as",
    "http",
    "inbound",
    "waivers",
    "overrides",
    "limits",
    "subscriptions[].excludeNamespaces",
    "subscriptions[].resync",
    "subscriptions[].indexes",
];

/// The keys and lists of a settings document, without its values.
pub enum Outline {
    Blank,
    Value,
    List(Vec<Spanned<Outline>>),
    Map(Vec<(String, Spanned<Outline>)>),
}

impl Outline {
    /// Fails at the first key or list entry that needs a value and has none.
    pub fn check(&self) -> Result<(), yaml::Error> {
        self.check_below("")
    }

    fn check_below(&self, path: &str) -> Result<(), yaml::Error> {
        let children: Vec<(String, &Spanned<Self>)> = match self {
            Self::Blank | Self::Value => return Ok(()),
            Self::List(entries) => entries.iter().map(|entry| (format!("{path}[]"), entry)).collect(),
            Self::Map(keys) if path.is_empty() => {
                // What a null means inside `config` is up to the plugin, and `shadow` has a check of its own.
                keys.iter()
                    .filter(|(key, _)| key != "config" && key != "shadow")
                    .map(|(key, value)| (key.clone(), value))
                    .collect()
            }
            Self::Map(keys) => keys.iter().map(|(key, value)| (format!("{path}.{key}"), value)).collect(),
        };
        for (path, child) in children {
            if matches!(child.value, Self::Blank) && !may_be_blank(&path) {
                return Err(yaml::Error { line: Some(child.referenced.line()), problem: problem(&path) });
            }
            child.value.check_below(&path)?;
        }
        Ok(())
    }
}

fn may_be_blank(path: &str) -> bool {
    MAY_BE_BLANK.contains(&path.replace(".owns[]", "").as_str())
}

fn problem(path: &str) -> String {
    if let Some(list) = path.strip_suffix("[]") {
        return format!("`{list}` has an entry with no value; give it one, or remove its `-`");
    }
    let remove = match path.split_once("[]") {
        Some(("waivers", key)) if ![".reason", ".expires"].contains(&key) => {
            "remove the waiver, since without this key it would cover more"
        }
        Some(("overrides", ".rules")) => "remove the override",
        _ => "remove the key to get its default",
    };
    format!("`{path}` has no value; give it one, or {remove}")
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OutlineVisitor)
    }
}

struct OutlineVisitor;

impl<'de> Visitor<'de> for OutlineVisitor {
    type Value = Outline;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Outline, E> {
        Ok(Outline::Blank)
    }

    fn visit_none<E>(self) -> Result<Outline, E> {
        Ok(Outline::Blank)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Outline, E> {
        Ok(Outline::Value)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Outline, E> {
        Ok(Outline::Value)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Outline, E> {
        Ok(Outline::Value)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Outline, E> {
        Ok(Outline::Value)
    }

    fn visit_str<E>(self, _: &str) -> Result<Outline, E> {
        Ok(Outline::Value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Outline, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = list.next_element()? {
            entries.push(entry);
        }
        Ok(Outline::List(entries))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Outline, A::Error> {
        let mut keys = Vec::new();
        while let Some(key) = map.next_entry()? {
            keys.push(key);
        }
        Ok(Outline::Map(keys))
    }
}

#[cfg(test)]
mod tests;
