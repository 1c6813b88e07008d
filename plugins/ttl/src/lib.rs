//! Deletes an object of any granted kind when its annotated time is up.
//!
//! The delete has a precondition on the version that was evaluated, so an extension at the last moment holds. The
//! plugin caches only metadata, with one watch for each kind, or for each kind and named namespace.

mod deadline;
mod discovery;

use std::time::Duration;

use jiff::Timestamp;
use kubehook_sdk::prelude::*;
use serde::Deserialize;

const ANNOTATIONS: &str = "/metadata/annotations";
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(60);
/// A delay runs on a clock that ignores corrections to the date, so a long one is taken in steps.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Ttl {}

impl Plugin for Ttl {
    fn manifest() -> Manifest {
        Manifest::new("ttl")
    }

    fn new(config: Config) -> Result<Self> {
        schedule::every("discover", DISCOVERY_INTERVAL)?;
        config.parse()
    }

    fn on_synced(&mut self) -> Result<()> {
        if discovery::follow_granted_kinds()? == 0 {
            log::warn("it watches nothing yet: no kind in the cluster is granted with list, watch and delete");
        }
        Ok(())
    }

    fn on_timer(&mut self, _: &str) -> Result<()> {
        discovery::follow_granted_kinds().map(drop)
    }

    fn on_update(&mut self, event: &Event, old: &Object, object: &Object) -> Result<()> {
        if old.lacks(ANNOTATIONS)? || object.lacks(ANNOTATIONS)? {
            return self.on_change(event, object);
        }
        match deadline::of(object) {
            // It has been reported, and a busy object would have it reported without end.
            Err(why) if deadline::of(old).err().as_ref() == Some(&why) => Ok(()),
            _ => self.on_change(event, object),
        }
    }

    fn on_change(&mut self, event: &Event, object: &Object) -> Result<()> {
        // An object of which only the identity is known has gone, or a later call has its current version.
        if object.lacks(ANNOTATIONS)? {
            return Ok(());
        }
        let deadline = deadline::of(object).map_err(|why| {
            // Whoever set the annotation may not see the host's log.
            cluster::record_warning(object, "InvalidTTL", &why).ok();
            Error::permanent(why)
        })?;
        let Some(deadline) = deadline.filter(|_| !object.is_terminating()) else { return Ok(()) };
        match Duration::try_from(deadline.duration_since(Timestamp::now())) {
            Ok(left) if !left.is_zero() => {
                event.requeue_after(left.clamp(Duration::from_millis(1), LONGEST_WAIT));
                Ok(())
            }
            _ => expire(object, deadline),
        }
    }
}

fn expire(object: &Object, deadline: Timestamp) -> Result<()> {
    match WriteOptions::if_unchanged(object).delete(&object.target()) {
        Ok(()) => {
            log::info(format!("its time was up at {deadline}"));
            Ok(metrics::count("deleted_total", &[("kind", &object.kind())], 1.0)?)
        }
        // The change may have given it more time, and is on its way here as an update.
        Err(Problem::Conflict(_) | Problem::NotFound(_)) => Ok(()),
        Err(problem) => Err(problem.into()),
    }
}

kubehook_sdk::export!(Ttl);
