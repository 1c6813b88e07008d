//! Takes a second in `init`, and there reads state that its events write, so that a reload must run `init` twice.
//!
//! While the last ConfigMap was called `busy`, `init` asks to be retried. Each event prints `config.revision`, and
//! whether the file `/in/a` can be read.

use std::time::Duration;

use kubehook_sdk::prelude::*;
use serde_json::{Value, json};

struct SlowInit {
    config: Value,
}

impl Plugin for SlowInit {
    fn manifest() -> Manifest {
        Manifest::new("slow-init").subscribe(Subscription::new("v1", "ConfigMap").events([EventKind::Add]))
    }

    fn new(config: Config) -> Result<Self> {
        let last = state::get::<String>("last")?;
        std::thread::sleep(Duration::from_secs(1));
        if last.as_deref() == Some("busy") {
            return Err(Error::retry("it is busy"));
        }
        Ok(Self { config: config.parse()? })
    }

    fn on_add(&mut self, _: &Event, object: &Object) -> Result<()> {
        state::set("last", &object.name())?;
        let can_read = std::fs::read("/in/a").is_ok();
        println!("{}", json!({"name": object.name(), "revision": self.config["revision"], "canRead": can_read}));
        Ok(())
    }
}

kubehook_sdk::export!(SlowInit);
