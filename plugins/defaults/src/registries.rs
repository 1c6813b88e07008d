//! Moves images from one registry, or a part of one, to another.

use std::collections::BTreeMap;

use kubehook_workloads::Repository;
use serde::Deserialize;

#[derive(Default, PartialEq, Deserialize)]
#[serde(try_from = "BTreeMap<String, String>")]
pub struct Registries(Vec<Rewrite>);

#[derive(PartialEq)]
struct Rewrite {
    from: Repository,
    to: Repository,
}

impl TryFrom<BTreeMap<String, String>> for Registries {
    type Error = String;

    fn try_from(entries: BTreeMap<String, String>) -> Result<Self, String> {
        let prefix = |entry: &str| Repository::prefix(entry).map_err(|why| format!("{entry:?} in `registries` {why}"));
        let rewrites = entries.iter().map(|(from, to)| Ok(Rewrite { from: prefix(from)?, to: prefix(to)? }));
        let rewrites: Vec<Rewrite> = rewrites.collect::<Result<_, String>>()?;
        match rewrites.iter().find(|rewrite| rewrites.iter().any(|other| other.to.contains(&rewrite.from))) {
            Some(Rewrite { from, .. }) => Err(format!("`registries` rewrites images both to {from} and away from it")),
            None => Ok(Self(rewrites)),
        }
    }
}

impl Registries {
    /// The image below the target of the longest entry that has it, unless it is below a target already.
    pub fn rewrite(&self, image: &str) -> Option<String> {
        let (repository, version) = Repository::split_image(image)?;
        if self.0.iter().any(|rewrite| rewrite.to.contains(&repository)) {
            return None;
        }
        let matches = self.0.iter().filter_map(|rewrite| Some((&rewrite.to, rewrite.from.path_to(&repository)?)));
        let (target, path) = matches.min_by_key(|(_, path)| path.len())?;
        Some(format!("{target}{path}{version}"))
    }
}
