//! Prints the time of each add and update in microseconds, and then one more time: that in the Pod's annotation
//! `written`, or without one, that at which this instance started.

use std::time::UNIX_EPOCH;

use kubehook_sdk::prelude::*;

struct Stopwatch {
    started: String,
}

impl Plugin for Stopwatch {
    fn manifest() -> Manifest {
        Manifest::new("stopwatch").watch("v1", "Pod")
    }

    fn new(_: Config) -> Result<Self> {
        Ok(Self { started: UNIX_EPOCH.elapsed()?.as_micros().to_string() })
    }

    fn on_change(&mut self, _: &Event, pod: &Object) -> Result<()> {
        let now = UNIX_EPOCH.elapsed()?.as_micros();
        println!("{now} {}", pod.annotation("written").as_ref().unwrap_or(&self.started));
        Ok(())
    }

    /// The resyncs after a reload still take their calls, so an update that waits behind them shows as a pause.
    fn on_resync(&mut self, _: &Event, _: &Object) -> Result<()> {
        Ok(())
    }
}

kubehook_sdk::export!(Stopwatch);
