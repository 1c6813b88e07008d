//! `kubehook test` in memory, beside the same tests on a real API server, as envtest would have them.
//!
//! There are 100 tests of `event-log`. Each has a starting object, a patch, a resync, a delete and an expectation. The
//! real server is on loopback, and is running before the time starts.

use std::process::Command;

use anyhow::{Result, ensure};
use kubehook_tests::{Cluster, Workspace};

use super::timing::seconds;
use crate::Options;
use crate::report::{Table, Target};

const TESTS: usize = 100;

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

pub fn run(options: &Options) -> Result<Vec<Target>> {
    let workspace = Workspace::with("event-log", "");
    let tests: String = (0..TESTS).map(|index| TEST.replace('N', &index.to_string())).collect();
    workspace.save("plugins/event-log.test.yaml", format!("tests:{tests}"));

    let table = Table::start(&format!("`kubehook test`, with {TESTS} tests:"), &["", "seconds", "runs"]);
    let row = |label: &str, runs: usize, command: &dyn Fn(usize) -> Command| {
        let seconds = seconds(options.runs(runs), command, all_passed)?;
        table.row(&[&label, &seconds, &seconds.count()]);
        anyhow::Ok(seconds.median())
    };
    let in_memory = |cache: usize| workspace.command(&format!("test --cache-dir cache-{cache}"));
    let cold = row("In memory, compiling the plugin first", 5, &in_memory)?;
    row("In memory", 5, &|_| in_memory(0))?;
    let cluster = Cluster::start();
    let on_cluster = |_| {
        let mut command = in_memory(0);
        command.args(["--cluster", "--kubeconfig"]).arg(cluster.kubeconfig("admin"));
        command
    };
    row("With `--cluster`, on a server that is running already", 3, &on_cluster)?;
    Ok(vec![Target::under(format!("{TESTS} tests in memory, compiling the plugin first"), cold, 2.0, "s")])
}

fn all_passed(stdout: &str) -> Result<()> {
    ensure!(stdout.ends_with(&format!("\n{TESTS} passed, 0 failed\n")), "not every test passed:\n{stdout}");
    Ok(())
}
