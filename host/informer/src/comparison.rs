//! Checks that a cache is a past state of its source, with a list of metadata.

use std::collections::HashMap;

use kubehook_cluster::{Object, ObjectKey, PageRequest, Projection, Query, Source, SourceError, is_older};
use parking_lot::Mutex;

use crate::Options;
use crate::cache::Cache;
use crate::request::fail_if_silent;
use crate::scan::Scan;

pub(crate) struct Comparison {
    /// The cached objects that no page has had yet.
    unlisted: HashMap<ObjectKey, Object>,
    /// The version that the cache has reached.
    version: String,
}

/// The cached objects that the source no longer has.
pub(crate) struct Missing {
    pub objects: Vec<Object>,
    /// The version of the list that lacks them.
    pub version: String,
}

impl Comparison {
    /// The cache must stay at `version` during this call.
    pub fn new(cache: &Mutex<Cache>, version: String) -> Self {
        let unlisted = Scan::all(cache).flatten().map(|object| (object.key().clone(), object)).collect();
        Self { unlisted, version }
    }

    /// Returns `None` if the source has an object that the cache should have had by its version, and does not.
    pub async fn run(
        mut self,
        source: &dyn Source,
        query: &Query,
        options: &Options,
    ) -> Result<Option<Missing>, SourceError> {
        let query = Query { projection: Projection::metadata_only(), ..query.clone() };
        let mut after = None;
        loop {
            let request = PageRequest { limit: options.page_size, after: after.as_deref() };
            let page = fail_if_silent(options, source.list(&query, request)).await??;
            for listed in
                page.objects.iter().filter(|object| query.shard.is_none_or(|shard| shard.caches(object.key())))
            {
                let is_cached = self.unlisted.remove(listed.key()).is_some_and(|cached| cached.is_same_version(listed));
                // The watch will bring a version that is newer than the cache.
                if !is_cached && !is_older(&self.version, listed.version()) {
                    return Ok(None);
                }
            }
            for key in &page.unreadable {
                self.unlisted.remove(key);
            }
            after = page.next;
            if after.is_none() {
                return Ok(Some(Missing { objects: self.unlisted.into_values().collect(), version: page.version }));
            }
        }
    }
}
