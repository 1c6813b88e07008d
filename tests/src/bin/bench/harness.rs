//! `kubehook test` in memory, beside the same tests on a real API server, as envtest would have them.

use anyhow::{Result, ensure};
use kubehook_tests::{Cluster, Workspace};

use crate::timing::row;

const TESTS: usize = 100;
const RUNS: usize = 5;

const TEST: &str = "
  - name: test N
    objects: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: map-N}, data: {tea: '3'}}
    steps:
      - patch: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: map-N}, data: {tea: '4'}}
      - resync
      - delete: ConfigMap/shop/map-N
      - expect:
          output: [{event: add, name: map-N}, {event: update}, {event: resync}, {event: delete}]
";

pub fn run() -> Result<()> {
    let workspace = Workspace::with("event-log", "");
    let tests: String = (0..TESTS).map(|index| TEST.replace('N', &index.to_string())).collect();
    workspace.save("plugins/event-log.test.yaml", format!("tests:{tests}"));

    println!("{TESTS} tests of event-log");
    let in_memory = |cache: usize| workspace.command(&format!("test --cache-dir cache-{cache}"));
    row("in memory, compiling the plugin", RUNS, in_memory, all_passed)?;
    row("in memory", RUNS, |_| in_memory(0), all_passed)?;
    let cluster = Cluster::start();
    let on_cluster = |_| {
        let mut command = in_memory(0);
        command.args(["--cluster", "--kubeconfig"]).arg(cluster.kubeconfig("admin"));
        command
    };
    row("on an API server that is running already", RUNS, on_cluster, all_passed)
}

fn all_passed(stdout: &str) -> Result<()> {
    ensure!(stdout.ends_with(&format!("\n{TESTS} passed, 0 failed\n")), "not every test passed:\n{stdout}");
    Ok(())
}
