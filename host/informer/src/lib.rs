//! Shared informers: one list, one watch and one cache per query, however many handlers read it.
//!
//! ```
//! use std::sync::Arc;
//!
//! use kubehook_informer::cluster::{Clock, Kind, MemoryCluster, Query};
//! use kubehook_informer::{HandlerOptions, Informers, Options, Outcome};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! // Any `Source` will do: `ApiServer::connect` gives a real cluster.
//! let cluster = MemoryCluster::new(Clock::system());
//! cluster.apply(serde_json::json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}))?;
//!
//! let informers = Informers::new(Arc::new(cluster), Options::default());
//! let config_maps = informers.informer(Query::all(informers.resolve(&Kind::new("v1", "ConfigMap")?).await?));
//! let handler = config_maps.add_handler(HandlerOptions::default(), |event| async move {
//!     println!("{:?} {}", event.change, event.object);
//!     Outcome::Done
//! });
//! handler.wait_for_sync().await;
//! assert!(config_maps.get(Some("default"), "a").is_some());
//! # Ok(())
//! # }
//! ```
//!
//! [`Informer::add_handler`] serves one informer. A [`WorkQueue`] puts the events of several in one
//! order. The delivery contract of both is documented on [`WorkQueue`].
//!
//! [`Informers::await_object`] and [`Informer::await_list`] wait until a condition holds, and
//! [`Informer::follow`] is a stream of objects.
//!
//! # Stability
//!
//! These names are stable:
//!
//! - [`Informers`], [`Informer`], [`Options`], [`HandlerOptions`], [`Outcome`], [`Registration`], [`Event`],
//!   [`Change`], [`Followed`], [`WaitOptions`], [`WaitError`], [`present`] and [`absent`];
//! - in [`cluster`]: `ApiServer`, `ConnectOptions`, `MemoryCluster`, `Clock`, `Kind`, `Query`, `Resource`, `Object`,
//!   `ObjectKey` and `Source`;
//! - of `Informers`: `new`, `resolve`, `informer` and `await_object`;
//! - of `Informer`: `add_handler`, `get`, `list`, `add_index`, `by_index`, `sync_or_error`, `await_list`, `follow` and
//!   `events`;
//! - `HandlerOptions::resync`, `Registration::remove`, `WaitOptions::timeout`, `WaitOptions::cancel_on` and
//!   `WaitError::TimedOut`;
//! - the other methods and fields that this page, kubehook's user documentation and its informer example show.
//!
//! Every other name, [`WorkQueue`] included, is public for kubehook's own crates, and may change in any release.
//!
//! # Beside kube-rs
//!
//! k8s-openapi needs exactly one Kubernetes version feature in a build. The default feature `k8s-openapi-earliest`
//! picks one, so that this crate builds on its own. A program that picks its own version turns that feature off:
//!
//! ```toml
//! [dependencies]
//! k8s-openapi = { version = "0.29", features = ["latest"] }
//! kubehook-informer = { version = "0.1", default-features = false }
//! ```

mod backoff;
mod cache;
mod cause;
mod change_id;
mod comparison;
mod compression;
mod event;
mod filter;
mod follow;
mod handler;
mod index;
mod informer;
mod informers;
mod observers;
mod options;
mod progress;
mod queue;
mod reflector;
mod request;
mod scan;
mod shared_queue;
mod sink;
mod subscription;
mod supervisor;
mod tracker;
mod typed;
mod wait;
mod work_queue;

pub use backoff::Backoff;
pub use cache::{CacheChange, CacheRange, CacheSize};
pub use cause::{Cause, Causes};
pub use change_id::ChangeId;
pub use event::{CallId, Change, DeleteCause, Delivery, Event, EventKind, Outcome, SubscriptionId, WorkItem};
pub use filter::{EventFilter, KeyFilter};
pub use follow::Followed;
pub use handler::{HandlerOptions, Registration};
pub use index::{IndexError, IndexHandle};
pub use informer::{ChangeListener, Informer};
pub use informers::Informers;
pub use kubehook_cluster as cluster;
pub use options::Options;
pub use progress::{
    Deletion, Dormant, Lifetime, NextChange, Position, Record, Recovery, SavedProgress, Selectors, Stage,
};
pub use queue::{DEFAULT_QUEUE_LIMIT, Mode, ObjectStatus, ObjectWork, PendingWork, QueueStats, Skipped};
pub use reflector::{InformerStats, PROGRESS_TARGET};
pub use subscription::Subscription;
pub use supervisor::{Supervisor, TaskPanic};
pub use tracker::Tracker;
pub use wait::{Presence, WaitError, WaitOptions, absent, present};
pub use work_queue::{ExpectedEvents, WorkQueue};
