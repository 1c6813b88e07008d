//! Reads only the name. It counts the events that have the right one, and prints the count after each `every`.

use kubehook_sdk::prelude::*;

#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct NameCheck {
    every: usize,
    events: usize,
}

impl Plugin for NameCheck {
    fn manifest() -> Manifest {
        Manifest::new("name-check").watch("v1", "Pod")
    }

    fn new(config: Config) -> Result<Self> {
        config.parse()
    }

    fn on_change(&mut self, _: &Event, pod: &Object) -> Result<()> {
        self.events += usize::from(pod.name().ends_with(|last: char| last.is_ascii_digit()));
        if self.events.is_multiple_of(self.every) {
            println!("{}", self.events);
        }
        Ok(())
    }
}

kubehook_sdk::export!(NameCheck);
