//! Digests of data. The caches hold only metadata, so an object that is in use is fetched, once for each version.

use std::collections::{BTreeMap, HashMap};

use kubehook_sdk::prelude::*;
use sha2::{Digest, Sha256};

use crate::inputs::Input;

/// Each with the version that the cache held at the time.
#[derive(Default)]
pub struct Digests(HashMap<Target, (String, String)>);

impl Digests {
    /// `None` if the object does not exist, or is outside the subscription.
    pub fn of(&mut self, input: &Input, key: &Key) -> Result<Option<String>> {
        let Some(cached) = cache::get(input.subscription, key)? else { return Ok(None) };
        let (target, version) = (cached.target(), cached.resource_version());
        if let Some((_, digest)) = self.0.get(&target).filter(|(seen, _)| *seen == version) {
            return Ok(Some(digest.clone()));
        }
        let Some(live) = cluster::get(&target)? else { return Ok(None) };
        let digest = digest(&live)?;
        self.0.insert(target, (version, digest.clone()));
        Ok(Some(digest))
    }

    pub fn forget(&mut self, target: &Target) {
        self.0.remove(target);
    }
}

/// Workloads carry these from one release to the next, so a change to this function would roll them all.
fn digest(object: &Object) -> Result<String> {
    let entries = |pointer| object.field::<BTreeMap<String, Option<String>>>(pointer).map(Option::unwrap_or_default);
    // Whoever reads the workload sees the digest, and without the Secret's UID cannot test a guess against it.
    let salt = if object.kind() == "Secret" { object.uid() } else { String::new() };
    let hash = Sha256::digest(serde_json::to_vec(&(salt, entries("/data")?, entries("/binaryData")?))?);
    Ok(format!("{hash:.16x}"))
}
