//! The plugins under test. All are the `recorder` module, and share one watch.

use kubehook_tests::{Workspace, component};

pub struct Plugin {
    pub name: &'static str,
    config: &'static str,
    limits: &'static str,
    /// Whether its queue overflows, so that promise 4 lets the host drop an object that came and went unseen.
    pub overflows: bool,
}

const LONG_QUEUE: &str = "queue: 1000000";

pub const PLUGINS: [Plugin; 8] = [
    Plugin { name: "plain", config: "", limits: "", overflows: false },
    Plugin { name: "plain-twin", config: "", limits: "", overflows: false },
    Plugin { name: "few-bodies", config: "", limits: "checkpoint: 4Ki", overflows: false },
    Plugin { name: "slow", config: "pauseMillis: 100", limits: LONG_QUEUE, overflows: false },
    Plugin { name: "slower", config: "pauseMillis: 200", limits: LONG_QUEUE, overflows: false },
    Plugin { name: "failing", config: "failures: 2", limits: "", overflows: false },
    Plugin { name: "slow-failing", config: "pauseMillis: 50, failures: 4", limits: LONG_QUEUE, overflows: false },
    Plugin { name: "short-queue", config: "pauseMillis: 100", limits: "queue: 20", overflows: true },
];

/// A workspace with the plugins, whose module is in the compile cache.
pub fn workspace() -> Workspace {
    let workspace = Workspace::default();
    workspace.save("plugins/recorder.wasm", component("recorder"));
    for (index, Plugin { name, config, limits, .. }) in PLUGINS.iter().enumerate() {
        let settings = format!("module: recorder.wasm\nconfig: {{index: {index}, {config}}}\nlimits: {{{limits}}}");
        workspace.save(&format!("plugins/{name}.yaml"), settings);
    }
    workspace.compile();
    workspace
}
