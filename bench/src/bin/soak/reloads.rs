//! The memory of a host whose plugin is rebuilt again and again, beside one that is left alone.
//!
//! The plugin is `event-log`, on 100 objects. Each module has new bytes, so each is compiled.

use kubehook_tests::{Workspace, config_map, revised};
use serde_json::json;

const OBJECTS: usize = 100;

pub fn run(count: u64) {
    let [(reloaded, busy), (_untouched, idle)] = [(); 2].map(|()| {
        let workspace = Workspace::with("event-log", "");
        workspace.save(
            "cluster.json",
            (0..OBJECTS).map(|index| config_map(&format!("map-{index}"), 1).to_string()).collect::<String>(),
        );
        let host = workspace.start("run plugins --from cluster.json --cache-dir cache");
        host.lines_like(json!({"event": "add"}), OBJECTS);
        (workspace, host)
    });
    println!("\nMiB over {count} reloads, each of a module with new bytes");
    println!("reloads  reloaded  left alone");
    for reloads in 0..=count {
        if reloads.is_multiple_of((count / 10).max(1)) {
            println!("{reloads:>7} {:>9.1} {:>11.1}", busy.memory(), idle.memory());
        }
        busy.take_lines();
        reloaded.save("plugins/event-log.wasm", revised("event-log", reloads as u32));
        busy.lines_like(json!({"cause": "reload"}), OBJECTS);
    }
}
