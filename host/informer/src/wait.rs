//! Waiting until a condition holds.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{OptionFuture, pending};
use kubehook_cluster::{FieldSelector, ObjectKey, Query, Reason, Resource, SourceError};
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use crate::typed::{DecodedCache, DecodedList, Undecodable};
use crate::{Informer, Informers};

/// When a wait gives up. By default, never.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WaitOptions {
    /// The wait ends after this long. Zero checks the synced state once, however long the first list takes.
    pub timeout: Option<Duration>,
    /// The wait ends when this token is cancelled. Dropping the future ends it too.
    pub cancel: CancellationToken,
}

impl WaitOptions {
    /// Sets the timeout.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Sets the token that cancels the wait.
    #[must_use]
    pub fn cancel_on(self, cancel: CancellationToken) -> Self {
        Self { cancel, ..self }
    }
}

/// Why a wait for a `State` ended before its condition held.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WaitError<State, E = Infallible> {
    /// The timeout passed.
    #[error("timed out waiting for the condition{}", .failing.as_ref().map(|error| format!(": {error}")).unwrap_or_default())]
    TimedOut {
        /// The last state, as far as it decoded, or `None` if the condition was never called.
        last_seen: Option<State>,
        /// Why `last_seen` may be out of date: objects did not decode, or the informer's requests were failing.
        failing: Option<SourceError>,
    },
    /// [`WaitOptions::cancel`] was cancelled.
    #[error("the wait was cancelled")]
    Cancelled,
    /// The condition returned this error.
    #[error("{0}")]
    Condition(E),
    /// The first list was refused, or failed when there was to be only one check.
    #[error(transparent)]
    Source(SourceError),
}

/// A state that [`present`] and [`absent`] can evaluate: one object, or a list.
pub trait Presence {
    /// Whether there is any object.
    fn is_present(&self) -> bool;
}

impl<T> Presence for Option<T> {
    fn is_present(&self) -> bool {
        self.is_some()
    }
}

impl<T> Presence for [T] {
    fn is_present(&self) -> bool {
        !self.is_empty()
    }
}

/// The condition that the object exists, or that the list has one.
pub fn present<State: Presence + ?Sized>(state: &State) -> Result<bool, Infallible> {
    Ok(state.is_present())
}

/// The condition that the object does not exist, or that the list is empty.
pub fn absent<State: Presence + ?Sized>(state: &State) -> Result<bool, Infallible> {
    Ok(!state.is_present())
}

impl Informers {
    /// Waits until `condition` holds for one object, or for its absence, and returns that state.
    ///
    /// The wait works as [`Informer::await_list`] does, and lists and watches only that name.
    ///
    /// ```
    /// # use std::{sync::Arc, time::Duration};
    /// # use kubehook_informer::cluster::{Clock, Kind, MemoryCluster, ObjectKey};
    /// # use kubehook_informer::{Informers, Options, WaitOptions, present};
    /// # use serde_json::{Value, json};
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let cluster = MemoryCluster::new(Clock::system());
    /// # cluster.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}))?;
    /// # let informers = Informers::new(Arc::new(cluster), Options::default());
    /// let config_maps = informers.resolve(&Kind::new("v1", "ConfigMap")?).await?;
    /// let key = ObjectKey::new(Some("default"), "settings");
    /// let options = WaitOptions::default().timeout(Duration::from_secs(30));
    /// let settings: Option<Value> = informers.await_object(config_maps, &key, options, present).await?;
    /// assert!(settings.is_some());
    /// # Ok(())
    /// # }
    /// ```
    pub async fn await_object<T: DeserializeOwned, E>(
        &self,
        resource: Arc<Resource>,
        key: &ObjectKey,
        options: WaitOptions,
        condition: impl FnMut(&Option<T>) -> Result<bool, E>,
    ) -> Result<Option<T>, WaitError<Option<T>, E>> {
        if resource.namespaced != key.namespace().is_some() {
            let rule = if resource.namespaced { "needs a namespace" } else { "cannot have a namespace" };
            let problem = format!("{} {key} {rule}", resource.kind.name());
            return Err(WaitError::Source(SourceError::new(Reason::Invalid, problem)));
        }
        let namespace = key.namespace().map(str::to_owned);
        let fields = FieldSelector::name(key.name());
        self.informer(Query { namespace, fields, ..Query::all(resource) }).await_condition(options, condition).await
    }
}

impl Informer {
    /// Waits until `condition` holds for this informer's objects, and returns them as they were then.
    ///
    /// - The objects are sorted by namespace and name.
    /// - The condition is not checked while any object does not decode as a `T`, since the answer could be untrue.
    /// - The condition gets the synced state, and then the state after each change, however short-lived. A relist
    ///   is one change. Only a wait that falls [`DEFAULT_QUEUE_LIMIT`](crate::DEFAULT_QUEUE_LIMIT) changes behind
    ///   skips ahead.
    /// - A first list that is forbidden, invalid or of an unknown kind ends the wait. Other failures are retried.
    pub async fn await_list<T: DeserializeOwned, E>(
        &self,
        options: WaitOptions,
        mut condition: impl FnMut(&[T]) -> Result<bool, E>,
    ) -> Result<Vec<T>, WaitError<Vec<T>, E>> {
        self.await_condition(options, |view: &DecodedList<T>| condition(&view.objects)).await
    }

    /// Waits for the first list, unless it fails in a way that a retry cannot fix.
    pub async fn sync_or_permanent_error(&self) -> Result<(), SourceError> {
        let mut known = None;
        loop {
            match self.sync_or_error(known.as_ref()).await {
                Err(error)
                    if !matches!(
                        error.reason,
                        Reason::Unauthenticated | Reason::Denied | Reason::Invalid | Reason::NotFound
                    ) =>
                {
                    known = Some(error);
                }
                result => return result,
            }
        }
    }

    async fn await_condition<V: DecodedCache, E>(
        &self,
        options: WaitOptions,
        mut condition: impl FnMut(&V) -> Result<bool, E>,
    ) -> Result<V::State, WaitError<V::State, E>> {
        let once = options.timeout == Some(Duration::ZERO);
        let deadline = options.timeout.filter(|_| !once).map(|timeout| self.clock().sleep(timeout));
        let mut deadline = pin!(OptionFuture::from(deadline));
        let mut refusal = pin!(async {
            let synced = if once { self.sync_or_error(None).await } else { self.sync_or_permanent_error().await };
            match synced {
                Ok(()) => pending().await,
                Err(error) => error,
            }
        });
        let mut updates = self.observe();
        let mut view = V::default();
        let mut undecodable = Undecodable::default();
        let mut checked = false;
        loop {
            let update = tokio::select! {
                biased;
                () = options.cancel.cancelled() => return Err(WaitError::Cancelled),
                error = &mut refusal => return Err(WaitError::Source(error)),
                Some(()) = &mut deadline => break,
                update = updates.recv() => update,
            };
            let Some(update) = update else {
                updates = self.observe();
                continue;
            };
            undecodable.apply(update, &mut view);
            if undecodable.is_empty() {
                checked = true;
                if condition(&view).map_err(WaitError::Condition)? {
                    return Ok(view.into_state());
                }
            }
            if once {
                break;
            }
        }
        let failing = undecodable.to_error().or_else(|| self.last_error());
        Err(WaitError::TimedOut { last_seen: checked.then(|| view.into_state()), failing })
    }
}
