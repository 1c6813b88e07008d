//! Prints one line for each call, for `soak restarts`. It can be slow, and it can fail.
//!
//! A line is `INDEX MICROSECONDS ACTION NAME VERSION OLD_VERSION FLAGS ID`. An old version of 0 stands for none.

use std::time::{Duration, UNIX_EPOCH};

use kubehook_sdk::prelude::*;

const PAUSE_EVERY: u64 = 100;
const FAIL_EVERY: u64 = 7;

#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Recorder {
    /// Tells this plugin's lines from those of the others.
    index: usize,
    /// How long the call takes for one version in `PAUSE_EVERY`, unless it is an initial add.
    pause_millis: u64,
    /// How many attempts fail for one version in `FAIL_EVERY`.
    failures: u32,
}

impl Recorder {
    fn record(&self, action: &str, event: &Event, object: &Object, old: Option<&Object>) -> Result<()> {
        let version: u64 = object.resource_version().parse()?;
        if self.pause_millis > 0 && version.is_multiple_of(PAUSE_EVERY) && !event.is_initial() {
            std::thread::sleep(Duration::from_millis(self.pause_millis));
        }
        let fails = version.is_multiple_of(FAIL_EVERY) && event.attempt() <= self.failures;
        let flags = [
            ("initial,", event.is_initial()),
            ("merged,", event.is_merged()),
            ("inferred,", event.is_final_state_unknown()),
            ("other-reason,", event.delete_reason()?.is_some_and(|reason| reason != DeleteReason::Deleted)),
            ("failed,", fails),
        ];
        let flags: String = flags.iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| *flag).collect();
        let old = old.map_or_else(|| "0".to_owned(), Object::resource_version);
        let now = UNIX_EPOCH.elapsed()?.as_micros();
        println!("{} {now} {action} {} {version} {old} [{flags}] {}", self.index, object.name(), event.id());
        if fails { Err(Error::retry("this version fails at first")) } else { Ok(()) }
    }
}

impl Plugin for Recorder {
    fn manifest() -> Manifest {
        Manifest::new("recorder").watch("v1", "ConfigMap")
    }

    fn new(config: Config) -> Result<Self> {
        config.parse()
    }

    fn on_add(&mut self, event: &Event, object: &Object) -> Result<()> {
        self.record("add", event, object, None)
    }

    fn on_update(&mut self, event: &Event, old: &Object, object: &Object) -> Result<()> {
        self.record("update", event, object, Some(old))
    }

    fn on_delete(&mut self, event: &Event, object: &Object) -> Result<()> {
        self.record("delete", event, object, None)
    }
}

kubehook_sdk::export!(Recorder);
