//! A plugin whose host keeps a checkpoint. `tests/timelines/durable.test.yaml` has the rules for each kind of object.

mod format_1;
mod leadership;
mod limits;
mod namespace_selector;
mod settings;
mod shards;
mod store_failures;

use std::sync::Arc;

use super::fake::LoggedCall;
use super::fixture::{Fixture, Setup, World};
use crate::checkpoint::{CheckpointAdmin, CheckpointStatus, CheckpointSummary, FaultyStore, PluginCheckpointStatus};

const NONE: [&str; 0] = [];

/// A host that has handled and saved the ConfigMaps `a` and `b`, each with the value 1.
async fn saved(setup: &Setup) -> (Fixture, FaultyStore) {
    let store = FaultyStore::default();
    let world = World::new(Some(Arc::new(store.clone())));
    let idle = world.host(None);
    idle.put("a", 1).await;
    idle.put("b", 1).await;
    drop(idle);
    let fixture = world.run(setup, None).await;
    fixture.take_calls();
    (fixture, store)
}

impl Fixture {
    /// Takes the calls that the plugin has finished, each as a full description.
    fn finished(&self) -> Vec<String> {
        self.take_calls().iter().filter(|call| call.is_finished()).map(LoggedCall::describe_fully).collect()
    }

    /// Like [`finished`](Self::finished), without initial adds and resyncs.
    fn news(&self) -> Vec<String> {
        self.finished().into_iter().filter(|call| !call.ends_with("initial") && !call.starts_with("resync")).collect()
    }

    fn checkpoint_status(&self) -> CheckpointStatus {
        self.checkpoints.as_ref().unwrap().status()
    }

    fn plugin_status(&self) -> PluginCheckpointStatus {
        self.checkpoints.as_ref().unwrap().plugin("fake").status()
    }

    async fn summary(&self) -> CheckpointSummary {
        CheckpointAdmin::new(self.world.store.clone().unwrap(), 0).summary().await.unwrap().unwrap()
    }
}
