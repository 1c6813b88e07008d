//! The in-memory cluster behind a connection that can fail, with informers on it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use futures::{FutureExt, StreamExt, stream};
use kubehook_informer::cluster::{
    Clock, Kind, MemoryCluster, Object, ObjectKey, Page, PageRequest, Projection, Query, Reason, Resource, Source,
    SourceError, WatchStream,
};
use kubehook_informer::{
    CallId, Change, Delivery, Event, EventFilter, Informer, Informers, Mode, Options, Outcome, Subscription, WorkItem,
    WorkQueue,
};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Link {
    Up,
    /// Watches break, and requests are refused.
    Down,
    /// What is open, and what is opened, stays silent for ever.
    Silent,
}

pub struct Flaky {
    pub cluster: Mutex<MemoryCluster>,
    link: watch::Sender<Link>,
    /// What the next list requests and watch requests answer; `None` lets one through.
    pub list_errors: Mutex<VecDeque<Option<SourceError>>>,
    pub watch_errors: Mutex<VecDeque<Option<SourceError>>>,
    /// Each `list`, `page`, `probe`, `verify` and `watch`, with its time.
    pub requests: Mutex<Vec<(&'static str, Instant)>>,
}

impl Flaky {
    async fn admit(
        &self,
        request: &'static str,
        errors: &Mutex<VecDeque<Option<SourceError>>>,
    ) -> Result<(), SourceError> {
        self.requests.lock().push((request, Instant::now()));
        let link = *self.link.borrow();
        match link {
            Link::Up => errors.lock().pop_front().flatten().map_or(Ok(()), Err),
            Link::Down => Err(broken()),
            Link::Silent => std::future::pending().await,
        }
    }

    fn cluster(&self) -> MemoryCluster {
        self.cluster.lock().clone()
    }
}

fn broken() -> SourceError {
    SourceError::new(Reason::Unavailable, "the link is down")
}

#[async_trait]
impl Source for Flaky {
    async fn resolve(&self, kind: &Kind) -> Result<Arc<Resource>, SourceError> {
        self.cluster().resolve(kind).await
    }

    async fn list(&self, query: &Query, request: PageRequest<'_>) -> Result<Page, SourceError> {
        let name = if request.limit == 1 {
            "probe"
        } else if query.projection == Projection::metadata_only() {
            "verify"
        } else if request.after.is_some() {
            "page"
        } else {
            "list"
        };
        self.admit(name, &self.list_errors).await?;
        self.cluster().list(query, request).await
    }

    async fn watch(&self, query: &Query, version: &str, duration: Duration) -> Result<WatchStream, SourceError> {
        self.admit("watch", &self.watch_errors).await?;
        let state = (self.cluster().watch(query, version, duration).await?, self.link.subscribe());
        let events = stream::unfold(state, |(mut events, mut link)| async move {
            let event = tokio::select! {
                biased;
                _ = link.changed() => None,
                event = events.next() => Some(event?),
            };
            if event.is_none() && *link.borrow() == Link::Silent {
                std::future::pending::<()>().await;
            }
            Some((event.unwrap_or(Err(broken())), (events, link)))
        });
        Ok(events.boxed())
    }

    async fn get(
        &self,
        resource: &Arc<Resource>,
        key: &ObjectKey,
        projection: &Projection,
    ) -> Result<Option<Object>, SourceError> {
        self.cluster().get(resource, key, projection).await
    }
}

pub struct Rig {
    pub source: Arc<Flaky>,
    pub informers: Informers,
    pub clock: Clock,
}

impl Rig {
    /// Lists come in pages of two.
    pub fn new() -> Self {
        Self::with_plain_bytes(Options::default().plain_bytes)
    }

    pub fn with_plain_bytes(plain_bytes: usize) -> Self {
        let clock = Clock::simulated(SystemTime::UNIX_EPOCH, 7);
        let source = Arc::new(Flaky {
            cluster: Mutex::new(MemoryCluster::new(clock.clone())),
            link: watch::Sender::new(Link::Up),
            list_errors: Mutex::default(),
            watch_errors: Mutex::default(),
            requests: Mutex::default(),
        });
        let mut options = Options::default();
        (options.clock, options.page_size) = (clock.clone(), 2);
        options.plain_bytes = plain_bytes;
        Self { informers: Informers::new(source.clone(), options), source, clock }
    }

    pub fn cluster(&self) -> MemoryCluster {
        self.source.cluster()
    }

    /// A ConfigMap whose `value` is both a label and its data.
    pub fn put(&self, name: &str, value: impl ToString) -> Object {
        let value = json!({"value": value.to_string()});
        self.cluster().apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": value}, "data": value})).unwrap()
    }

    pub fn delete(&self, name: &str) -> bool {
        self.cluster().delete(&config_maps("").resource.kind, &ObjectKey::new(Some("default"), name))
    }

    pub fn link(&self, link: Link) {
        self.source.link.send_if_modified(|old| std::mem::replace(old, link) != link);
    }

    pub fn informer(&self) -> Informer {
        self.informers.informer(config_maps(""))
    }

    /// How often this request was made.
    pub fn count(&self, request: &str) -> usize {
        self.times(request).len()
    }

    pub fn times(&self, request: &str) -> Vec<Instant> {
        self.source.requests.lock().iter().filter(|(name, _)| *name == request).map(|(_, time)| *time).collect()
    }

    /// A synced queue on all ConfigMaps.
    pub async fn reader(&self, limit: usize, filter: EventFilter) -> Reader {
        let queue = WorkQueue::new(self.clock.clone(), Mode::Follow, limit);
        let mut subscription = queue.subscribe();
        subscription.follow(vec![self.informer()], filter);
        settle().await;
        Reader::new(queue, subscription)
    }
}

pub fn config_maps(selector: &str) -> Query {
    let resource = Resource::built_in(&Kind::new("v1", "ConfigMap").unwrap()).unwrap();
    Query { labels: selector.parse().unwrap(), ..Query::all(Arc::new(resource)) }
}

/// Virtual time moves only once no task can run.
pub async fn settle() {
    tokio::time::sleep(Duration::from_millis(1)).await;
}

pub async fn pass(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

/// A handler that the test drives by hand.
pub struct Reader {
    pub queue: WorkQueue<&'static str>,
    pub subscription: Subscription,
    last_call: Mutex<Option<CallId>>,
}

impl Reader {
    pub fn new(queue: WorkQueue<&'static str>, subscription: Subscription) -> Self {
        Self { queue, subscription, last_call: Mutex::default() }
    }

    pub fn try_next(&self) -> Option<Delivery<&'static str>> {
        tokio::task::unconstrained(self.next()).now_or_never()
    }

    pub async fn next(&self) -> Delivery<&'static str> {
        let delivery = self.queue.next().await;
        *self.last_call.lock() = Some(delivery.call);
        delivery
    }

    /// The call that started last.
    pub fn call(&self) -> CallId {
        self.last_call.lock().unwrap()
    }

    pub fn finish(&self, outcome: Outcome) -> Option<Duration> {
        self.queue.finish(self.call(), outcome)
    }

    /// Starts the next call, and describes it.
    pub async fn start(&self) -> Option<String> {
        settle().await;
        self.try_next().map(|delivery| match delivery.item {
            WorkItem::Event { event, wanted: true, .. } => describe(&event),
            WorkItem::Event { event, .. } => format!("observed {}", describe(&event)),
            WorkItem::Synced => "synced".to_owned(),
            WorkItem::Task(name) => name.to_owned(),
        })
    }

    /// Makes one call that ends with `outcome`.
    pub async fn answer(&self, outcome: Outcome) -> String {
        let call = self.start().await.unwrap();
        self.finish(outcome);
        call
    }

    /// Makes every call that is due.
    pub async fn drain(&self) -> Vec<String> {
        let mut calls = Vec::new();
        while let Some(call) = self.start().await {
            self.finish(Outcome::Done);
            calls.push(call);
        }
        calls
    }
}

/// Such as `update a 1>2 merged`. The value of an object that is only an identity is `?`.
pub fn describe(event: &Event) -> String {
    let value = |object: &Object| object.label("value").unwrap_or("?".into()).into_owned();
    let (before, after) = match &event.change {
        Change::Update { old } => (format!("{}>", value(old)), String::new()),
        Change::Add { initial: true } => (String::new(), " initial".to_owned()),
        Change::Delete { final_state_unknown: true } => (String::new(), " unknown".to_owned()),
        Change::Resync { cause } => (String::new(), format!(" {}", cause.as_str())),
        _ => Default::default(),
    };
    let merged = if event.merged { " merged" } else { "" };
    format!(
        "{} {} {before}{}{after}{merged}",
        event.change.kind().as_str(),
        event.object.key().name(),
        value(&event.object)
    )
}
