//! A plugin that is split by namespace, while the number of shards changes.

use std::sync::Arc;

use futures::future::join_all;
use kubehook_cluster::Shard;

use crate::checkpoint::MemoryStore;
use crate::dispatch::tests::fixture::{Fixture, Setup, World};

const NAMESPACES: usize = 12;

async fn run_shards(world: &World, count: u32) -> Vec<Fixture> {
    let setup = Setup::default();
    let shard = |index| Some(Shard::new(index, count).unwrap()).filter(Shard::has_siblings);
    join_all((0..count).map(|index| world.run(&setup, shard(index)))).await
}

#[tokio::test(start_paused = true)]
async fn each_change_is_delivered_once_whatever_the_next_number_of_shards() {
    let world = World::new(Some(Arc::new(MemoryStore::default())));
    let mut hosts = run_shards(&world, 1).await;
    for (round, count) in [3, 2, 5, 1, 2, 2, 3].into_iter().enumerate() {
        let names = |prefix| (0..NAMESPACES).map(move |index| format!("team-{index}/{prefix}-{round}-{index}"));
        for name in names("gone").chain(names("changed")) {
            hosts[0].put(&name, 1).await;
        }
        join_all(hosts.iter_mut().map(Fixture::shut_down)).await;
        hosts[0].take_calls();

        let mut expected = Vec::new();
        for (index, (gone, changed)) in names("gone").zip(names("changed")).enumerate() {
            hosts[0].delete(&gone).await;
            hosts[0].put(&changed, 2).await;
            hosts[0].put(&format!("team-{index}/new-{round}-{index}"), 1).await;
            expected.push(format!("delete gone-{round}-{index} 1"));
            expected.push(format!("update changed-{round}-{index} 1>2"));
            expected.push(format!("add new-{round}-{index} 1"));
        }
        if round % 2 == 0 {
            hosts[0].cluster.compact();
        }
        hosts = run_shards(&world, count).await;
        let mut news = hosts[0].news();
        news.sort();
        expected.sort();
        assert_eq!(news, expected, "round {round}");
    }
}
