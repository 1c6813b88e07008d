//! What happens while a new version is being swapped in, with `slow_init` as the plugin.

use kubehook_runtime::LoadState;
use kubehook_tests::config_map;

use super::Simulation;
use crate::brief;

const FOLDER: &str = "allow: {files: [{path: ../in, as: /in}]}";

/// Returns while the second revision is in the `init` that the swap repeats, which ends half a second later.
async fn in_the_second_init(name_of_change: &str) -> Simulation {
    let mut simulation = Simulation::of("slow-init");
    simulation.workspace.save("in/a", "text");
    simulation.load(&format!("{FOLDER}\nconfig: {{revision: 1}}")).await;

    simulation.start_load(&format!("{FOLDER}\nconfig: {{revision: 2}}"));
    simulation.sleep("500ms").await;
    simulation.cluster.apply(config_map(name_of_change, 1)).unwrap();
    simulation.sleep("1s").await;
    simulation
}

#[tokio::test(start_paused = true)]
async fn a_folder_that_is_revoked_during_a_swap_is_closed_to_the_new_version() {
    let mut simulation = in_the_second_init("before").await;
    simulation.start_load("allow: {}\ntypo: 1");
    simulation.sleep("1s").await;
    simulation.cluster.apply(config_map("after", 1)).unwrap();
    assert_eq!(brief(&simulation.calls().await, "name revision canRead"), ["before 1 true", "after 2 false"]);
}

#[tokio::test(start_paused = true)]
async fn a_second_init_that_asks_to_be_retried_is_retried_while_the_old_version_runs() {
    let simulation = in_the_second_init("busy").await;
    simulation.sleep("1m").await;
    assert_eq!(simulation.runtime.status()[0].load, LoadState::Waiting("its init failed: it is busy".to_owned()));

    simulation.cluster.apply(config_map("calm", 1)).unwrap();
    simulation.sleep("10m").await;
    simulation.cluster.apply(config_map("later", 1)).unwrap();
    assert_eq!(brief(&simulation.calls().await, "name revision"), ["busy 1", "calm 1", "later 2"]);
    assert_eq!(simulation.runtime.status()[0].load, LoadState::Running);
}
