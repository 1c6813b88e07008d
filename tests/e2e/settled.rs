//! The runtime as a library: on a virtual clock, and with no wait but for the settled signal.

use std::fs::File;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kubehook_cluster::{Clock, MemoryCluster};
use kubehook_informer::{Informers, Options};
use kubehook_runtime::{LoadState, Output, PluginFolder, Runtime, RuntimeOptions};
use kubehook_sandbox::Sandbox;
use kubehook_tests::{Workspace, config_map};
use serde_json::Value;

use crate::brief;

#[tokio::test(start_paused = true)]
async fn once_it_has_settled_every_change_has_been_handled_and_an_hour_takes_no_time() {
    let workspace = Workspace::with("event-log", "subscriptions: [{name: configmaps, resync: 1h}]");
    let mut options = Options::default();
    options.clock = Clock::simulated(SystemTime::UNIX_EPOCH, 1);
    let (clock, cluster) = (options.clock.clone(), MemoryCluster::new(options.clock.clone()));
    let output = Output::new(File::create(workspace.path("output")).unwrap()).unwrap();
    let informers = Informers::new(Arc::new(cluster.clone()), options);
    let mut runtime = Runtime::new(
        Sandbox::new(None).unwrap(),
        Arc::new(cluster.clone()),
        informers,
        output.clone(),
        RuntimeOptions::default(),
    )
    .unwrap();
    let mut folder = PluginFolder::open(&workspace.path("plugins")).unwrap();
    let printed = async |runtime: &Runtime| {
        runtime.settled().await;
        // A blocking task holds the virtual clock still while the output's thread works.
        let output = output.clone();
        tokio::task::spawn_blocking(move || futures::executor::block_on(output.flush())).await.unwrap();
        let lines: Vec<Value> = std::fs::read_to_string(workspace.path("output"))
            .unwrap()
            .lines()
            .map(|line| line.parse().unwrap())
            .collect();
        brief(&lines, "event cause")
    };

    cluster.apply(config_map("a", 0)).unwrap();
    runtime.set_plugins(folder.scan().unwrap());
    assert_eq!(printed(&runtime).await, ["add"]);
    (1..=500).for_each(|value| drop(cluster.apply(config_map("a", value))));
    assert_eq!(printed(&runtime).await.len(), 501);
    assert_eq!(clock.date(), SystemTime::UNIX_EPOCH);

    clock.sleep(Duration::from_secs(3600)).await;
    assert_eq!(printed(&runtime).await[501..], ["resync periodic"]);

    workspace.save("plugins/event-log.wasm", "junk");
    runtime.set_plugins(folder.scan().unwrap());
    runtime.settled().await;
    let status = runtime.status().remove(0);
    assert!(status.is_stale() && matches!(status.load, LoadState::Failed(_)), "{status:?}");
}
