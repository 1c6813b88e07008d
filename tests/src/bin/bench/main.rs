//! Times `kubehook test` on 100 tests, beside the same tests on a real API server.

use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use kubehook_tests::{Cluster, Workspace};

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

fn main() -> Result<()> {
    let workspace = Workspace::with("event-log", "");
    let tests: String = (0..TESTS).map(|index| TEST.replace('N', &index.to_string())).collect();
    workspace.save("plugins/event-log.test.yaml", format!("tests:{tests}"));

    println!("{TESTS} tests of event-log, in seconds: the median of {RUNS} runs, and their range");
    report("in memory, compiling the plugin", |run| workspace.command(&format!("test --cache-dir cache-{run}")))?;
    report("in memory", |_| workspace.command("test --cache-dir cache-0"))?;
    let cluster = Cluster::start();
    report("on a running API server", |_| {
        let mut command = workspace.command("test --cache-dir cache-0 --cluster --kubeconfig");
        command.arg(cluster.kubeconfig("admin"));
        command
    })
}

fn report(label: &str, command: impl Fn(usize) -> Command) -> Result<()> {
    let mut seconds = Vec::new();
    for run in 0..RUNS {
        let (mut command, started) = (command(run), Instant::now());
        let stdout = String::from_utf8(command.output()?.stdout)?;
        seconds.push(started.elapsed().as_secs_f64());
        ensure!(stdout.ends_with(&format!("\n{TESTS} passed, 0 failed\n")), "not every test passed:\n{stdout}");
    }
    seconds.sort_by(f64::total_cmp);
    println!("{label:<32} {:>6.2}  ({:.2} to {:.2})", seconds[RUNS / 2], seconds[0], seconds[RUNS - 1]);
    Ok(())
}
