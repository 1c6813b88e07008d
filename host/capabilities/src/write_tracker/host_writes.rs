//! The recent writes of all of a host's plugins, so that a loop is noticed when it leads through several of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use kubehook_cluster::{Object, Write};
use kubehook_informer::{Change, Event};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::expected::{EventMatch, ExpectedEvents};
use super::{ObjectId, OwnWrite, object_id};

/// The recent writes of a host's plugins. Clones share them.
#[derive(Clone, Default)]
pub struct HostWrites(Arc<Mutex<Writes>>);

#[derive(Default)]
struct Writes {
    finished: ExpectedEvents,
    /// A write's event can reach another plugin before its response reaches the writer.
    in_flight: BTreeMap<u64, (ObjectId, OwnWrite)>,
    last_id: u64,
}

/// A write that has been sent, and has no response yet.
pub struct WriteInFlight {
    writes: HostWrites,
    id: u64,
}

impl HostWrites {
    /// Returns the write that caused `event`, if a plugin made it.
    pub(crate) fn write_behind(&self, event: &Event) -> Option<OwnWrite> {
        if matches!(event.change, Change::Resync { .. }) {
            return None;
        }
        let writes = self.0.lock();
        writes.finished.write_behind(event).or_else(|| {
            let object = object_id(event.object.kind(), event.object.key());
            let on_object = writes.in_flight.values().filter(|(written, _)| *written == object);
            on_object.map(|(_, write)| *write).max_by_key(|write| write.depth)
        })
    }

    /// Notes a write that is about to be sent. `depth` writes in a row have led to it.
    pub(crate) fn begin(&self, write: &Write, depth: u32, now: Instant) -> WriteInFlight {
        let cause = OwnWrite { depth: depth.saturating_add(1), written_at: now };
        let mut writes = self.0.lock();
        writes.last_id += 1;
        let id = writes.last_id;
        writes.in_flight.insert(id, (object_id(&write.resource.kind, &write.key), cause));
        WriteInFlight { writes: self.clone(), id }
    }
}

impl WriteInFlight {
    /// Records that the write has changed its object, and returned `written`.
    pub fn finish(self, written: Option<&Object>) {
        let mut writes = self.writes.0.lock();
        if let Some((target, cause)) = writes.in_flight.remove(&self.id) {
            let object = written.map_or(target, |object| object_id(object.kind(), object.key()));
            writes.finished.insert((object, EventMatch::of(written)), cause);
        }
    }
}

impl Drop for WriteInFlight {
    fn drop(&mut self) {
        self.writes.0.lock().in_flight.remove(&self.id);
    }
}
