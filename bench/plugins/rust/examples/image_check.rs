//! Checks every container's image, and prints its tally after each `every` events.

use kubehook_sdk::prelude::*;
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
struct ImageCheck {
    every: usize,
    events: usize,
    denied: usize,
}

impl Plugin for ImageCheck {
    fn manifest() -> Manifest {
        Manifest::new("image-check").watch("v1", "Pod")
    }

    fn new(config: Config) -> Result<Self> {
        config.parse()
    }

    fn on_change(&mut self, _: &Event, pod: &Object) -> Result<()> {
        let images: Vec<String> = pod.field("/spec/containers/*/image")?.unwrap_or_default();
        self.denied += images.iter().filter(|image| !image.starts_with("registry.example.com/")).count();
        self.events += 1;
        if self.events.is_multiple_of(self.every) {
            println!("{} {}", self.events, self.denied);
        }
        Ok(())
    }
}

kubehook_sdk::export!(ImageCheck);
