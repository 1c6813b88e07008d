//! The memory of a host whose plugin is stuck while updates pour in, beside one with no such plugin.
//!
//! A scripted server updates 1,000 objects of 2 KiB, while one plugin sleeps in its first call.

use kubehook_tests::stand_in::{Request, item, serve};
use kubehook_tests::{Host, Workspace};
use serde_json::json;

const OBJECTS: u64 = 1000;
const OBJECT_BYTES: usize = 2048;
const SAMPLES: u64 = 10;
const QUEUE_LIMITS: [Option<u64>; 3] = [None, Some(1000), Some(10_000)];

pub fn run(updates: u64) {
    println!("\nMiB while {updates} updates hit {OBJECTS} objects of {OBJECT_BYTES} bytes");
    println!("updates  no stuck plugin  stuck, queue 1000  stuck, queue 10000");
    let per_sample = updates / SAMPLES;
    let hosts = QUEUE_LIMITS.map(|limit| start(limit, per_sample));
    for sample in 0..=SAMPLES {
        let [none, small, large] = hosts.each_ref().map(|(workspace, host)| {
            workspace.save(&format!("go-{sample}"), "");
            host.line(json!({"name": format!("marker-{sample}")}));
            host.memory()
        });
        println!("{:>7} {none:>16.1} {small:>18.1} {large:>19.1}", sample * per_sample);
    }
}

/// A host whose `event-log` prints only adds. The server ends each batch of updates with a new
/// object, and sends the next batch when the file `go-N` appears.
fn start(queue_limit: Option<u64>, per_sample: u64) -> (Workspace, Host) {
    let workspace = Workspace::with("event-log", "subscriptions: [{name: configmaps, events: [add]}]");
    if let Some(limit) = queue_limit {
        workspace.add("sleeps", &format!("limits: {{timeout: 1h, queue: {limit}}}"));
    }
    // With a warm compile cache, no host's figure includes the compiler's leftovers.
    workspace.compile();
    let (folder, data) = (workspace.path(""), json!({"value": "x".repeat(OBJECT_BYTES)}).to_string());
    let kubeconfig = serve(&workspace, move |request, reply| {
        // The first of these names is where `sleeps` gets stuck.
        let object = |version: u64| item(&format!("bad-{}", version % OBJECTS), version, &data);
        if !matches!(request, Request::Watch(_)) {
            return reply.list(OBJECTS, &Vec::from_iter((1..=OBJECTS).map(object)));
        }
        reply.begin("200 OK")?;
        let mut versions = OBJECTS + 1..;
        for sample in 0..=SAMPLES {
            kubehook_tests::eventually("the next batch is wanted", || {
                folder.join(format!("go-{sample}")).exists().then_some(())
            });
            for version in versions.by_ref().take(if sample == 0 { 0 } else { per_sample as usize }) {
                reply.event("MODIFIED", &object(version))?;
            }
            reply.event("ADDED", &item(&format!("marker-{sample}"), versions.next().unwrap(), "{}"))?;
            reply.flush()?;
        }
        reply.hold()
    });
    let host = workspace.start_on(&kubeconfig, "run plugins");
    host.logged_times("started", 1 + usize::from(queue_limit.is_some()));
    (workspace, host)
}
