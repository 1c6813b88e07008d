//! A plugin's loop: it makes calls until a new version, new permissions or a change of leadership interrupts them.

use std::sync::Arc;

use kubehook_capabilities::grants::Permissions;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;
use tracing::{Level, info};

use super::calls::{Calls, Interruption};
use super::state::{Dispatcher, Role};
use crate::dispatch::caller::Caller;
use crate::dispatch::configure::take_new_secrets;
use crate::load::{Handover, Reply};
use crate::pool::Pool;

impl<P: Pool> Dispatcher<P> {
    /// Runs until `stop`. The calls that have started are finished first.
    pub async fn run(
        mut self,
        mut handovers: mpsc::UnboundedReceiver<(Handover<P>, Reply)>,
        mut permissions: watch::Receiver<Arc<Permissions>>,
        stop: CancellationToken,
    ) {
        self.stop = stop.clone();
        loop {
            let is_paused = permissions.borrow().is_paused || self.secrets.is_missing;
            let interruption = async {
                tokio::select! {
                    biased;
                    () = stop.cancelled() => Interruption::Stop,
                    Ok(()) = permissions.changed() => Interruption::Permissions,
                    () = self.secrets.changed(), if self.secrets.is_watching() => Interruption::Secrets,
                    term = self.leadership.next_term(self.term) => Interruption::Term(term),
                    is_own = self.checkpoint.is_still_own(self.term), if self.has_lost_term => Interruption::LostTermEnded { is_own },
                    Some((handover, reply)) = handovers.recv() => Interruption::Handover(handover, reply),
                }
            };
            let calls = Calls {
                active: match &self.role {
                    Role::Active(active) => Some(active),
                    _ => None,
                },
                committer: &self.committer,
                finalizers: &self.finalizers,
                unhandled: &self.unhandled,
                endpoint: &self.endpoint,
                failure_events: &self.failure_events,
                initial_evaluation: &self.initial_evaluation,
                leadership: &self.leadership,
                term: self.term,
                saves_progress: self.checkpoint.progress().is_some(),
                queue: &self.queue,
                stats: &self.stats,
                output: &self.output,
            };
            let takes_items = !self.has_lost_term && !is_paused;
            match calls.run_until(interruption, takes_items, &mut self.is_starting).await {
                Interruption::Stop => break,
                Interruption::Permissions => self.apply_permissions().await,
                Interruption::Secrets => self.check_secrets().await,
                Interruption::Term(term) => self.change_term(term).await,
                Interruption::LostTermEnded { is_own } => self.end_lost_term(is_own).await,
                Interruption::Handover(handover, reply) => self.receive(handover, reply).await,
            }
        }
        // This is not left to `Drop`: after a panic, removing the findings would delete their reports.
        self.endpoint.close();
        self.checkpoint.close();
        self.committer.get_mut().subscriptions.close();
        self.committer.get_mut().track_subscriptions();
    }

    /// Restricts the active version to newer settings, whether or not those ever load.
    async fn apply_permissions(&mut self) {
        let Role::Active(active) = &self.role else { return };
        self.update_endpoint(&active.version);
        let is_dry_run = active.version.authorizer.is_dry_run();
        if !self.checkpoint.fits(&active.version) {
            if !is_dry_run {
                return self.restart().await;
            }
            self.release_checkpoint();
        }
        let committer = self.committer.get_mut();
        committer.subscriptions.refilter();
        committer.dependencies.invalidate_all();
        committer.evaluations.set_dry_run(is_dry_run);
    }

    /// Pauses the plugin while a value of `configFrom` is missing. Deleting a Secret is how its value is revoked.
    async fn check_secrets(&mut self) {
        let Role::Active(active) = &self.role else { return };
        let version = Arc::clone(&active.version);
        let missing = version.live_config.missing_secret();
        let was_missing = std::mem::replace(&mut self.secrets.is_missing, missing.is_some());
        let logger = &self.logger;
        match (missing, was_missing) {
            (Some(missing), false) => {
                logger.log(Level::WARN, None, &format!("{missing}, so the plugin is paused, and keeps its queue"));
            }
            (None, true) => {
                let _busy = self.queue.expect_events();
                // The queued events come before that of the Secret, and must not be handled with its deleted value.
                take_new_secrets(&Caller { active, committer: &self.committer, item: None, attempt: 1 }).await;
                info!("plugin `{}` goes on, since its Secret is back", logger.plugin);
            }
            _ => return,
        }
        self.update_endpoint(&version);
    }
}
