//! What the host knows of an object without a request, and what led to a change of one.

use kubehook_cluster::{Kind, Object, ObjectKey, Projection, is_older};
use kubehook_informer::{CacheChange, Change, Event, Informer};

use crate::PluginState;

/// The newest state of an object that a plugin's caches and writes show. The cluster's may be newer.
pub enum Known {
    /// No cache covers the object, or a write to it has an unknown result.
    Nothing,
    Absent,
    Present(Object, Projection),
}

impl Known {
    pub fn object(&self) -> Option<&Object> {
        match self {
            Self::Present(object, _) => Some(object),
            _ => None,
        }
    }
}

impl PluginState {
    pub(crate) fn last_known(&self, kind: &Kind, key: &ObjectKey) -> Known {
        let mut informers = self.caches.informers_for(kind, key);
        informers.retain(|informer| informer.has_synced() && informer.query().resource.kind == *kind);
        if informers.is_empty() {
            return Known::Nothing;
        }
        let tracker = self.write_tracker.lock();
        if informers.iter().any(|informer| tracker.is_ahead_of(informer, key)) {
            let written = tracker.last_written(kind, key).cloned();
            return written.map_or(Known::Nothing, |object| Known::Present(object, Projection::default()));
        }
        // A cache's listeners lock the tracker, so the tracker must not wait for a cache.
        drop(tracker);
        informers.sort_by_key(|informer| informer.query().projection.keep.is_some());
        let cached = |informer: &Informer| {
            Some(Known::Present(informer.get(key.namespace(), key.name())?, informer.query().projection.clone()))
        };
        informers.iter().find_map(cached).unwrap_or(Known::Absent)
    }

    /// The plugin's last write to this object, if that produced a newer version.
    pub fn newer_own_write(&self, object: &Object) -> Option<Object> {
        let tracker = self.write_tracker.lock();
        let written = tracker.last_written(object.kind(), object.key())?;
        (written.uid() == object.uid() && is_older(object.version(), written.version())).then(|| written.clone())
    }

    /// Notes that a change resyncs an object, so that a loop of writes is noticed when it leads through that resync.
    pub fn note_resync_for(&self, change: CacheChange<'_>, kind: &Kind, key: &ObjectKey) {
        let event = match (change.new, change.old) {
            (Some(new), _) => Event::new(Change::Add { initial: false }, new.clone()),
            (None, Some(old)) => Event::new(Change::Delete { final_state_unknown: false }, old.clone()),
            (None, None) => return,
        };
        let trigger = self.host_writes.write_behind(&event);
        self.write_tracker.lock().record_resync_request(kind, key, trigger);
    }
}
