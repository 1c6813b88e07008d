use std::sync::Arc;

use kubehook_cluster::Clock;
use kubehook_informer::{Mode, WorkQueue};
use serde_json::{Value, json};

use super::*;
use crate::testing::{TestCluster, key, parse};

/// The subscription that the lookups read.
const READ: &str = "configmaps";

struct Fixture {
    cluster: TestCluster,
    /// Has the index `node`.
    view: Arc<CacheView>,
    lookups: Lookups,
    /// The subscriptions of the objects that are evaluated.
    subscriptions: [SubscriptionId; 2],
}

impl Fixture {
    async fn new() -> Self {
        let cluster = TestCluster::new();
        let view = cluster.view(json!({"node": {"fields": ["/data/node"]}})).await;
        let queue: WorkQueue = WorkQueue::new(Clock::system(), Mode::Follow, 1);
        let subscriptions = [queue.subscribe(), queue.subscribe()].map(|subscription| subscription.id());
        Self { cluster, view, lookups: Lookups::default(), subscriptions }
    }

    fn dependent(&self, name: &str) -> Dependent {
        (self.subscriptions[0], key(name))
    }

    /// Runs `look_up` as the evaluation of the object `name`.
    fn evaluate(&self, name: &str, look_up: impl FnOnce(&Lookups, &Dependent)) {
        self.lookups.forget(&self.dependent(name));
        look_up(&self.lookups, &self.dependent(name));
    }

    fn list_by_labels(&self, name: &str, selector: &str) {
        let filter = ListFilter { labels: Some(&parse(json!(selector))), ..ListFilter::default() };
        self.evaluate(name, |lookups, dependent| lookups.record_list(dependent, READ, &filter));
    }

    fn object(&self, key_text: &str, labels: Value) -> Object {
        self.cluster.put(key_text, labels, json!({}))
    }

    /// The names of the objects to evaluate again after a change between these versions.
    fn affected(&self, versions: &[Object]) -> Vec<String> {
        let dependents = self.lookups.affected_by(READ, &self.view, versions.iter());
        dependents.iter().map(|(_, key)| key.to_string()).collect()
    }

    fn is_affected_by(&self, key_text: &str) -> bool {
        !self.affected(&[self.object(key_text, json!({}))]).is_empty()
    }
}

#[tokio::test]
async fn a_get_that_found_nothing_depends_on_that_name_in_that_namespace_and_subscription() {
    let fixture = Fixture::new().await;
    fixture.evaluate("pod", |lookups, dependent| {
        lookups.record_get(dependent, READ, &key("shop/missing"));
        lookups.record_get(dependent, "secrets", &key("shop/other"));
    });
    let changed = ["shop/missing", "team/missing", "shop/other"];
    assert_eq!(changed.map(|key| fixture.is_affected_by(key)), [true, false, false]);
}

#[tokio::test]
async fn a_list_by_labels_depends_on_objects_that_enter_or_leave_its_selector() {
    let fixture = Fixture::new().await;
    fixture.list_by_labels("both", "app=web,tier=front");
    fixture.list_by_labels("not-db", "app!=db");
    let front = fixture.object("shop/a", json!({"app": "web", "tier": "front"}));
    let back = fixture.object("shop/a", json!({"app": "web", "tier": "back"}));
    let db = fixture.object("shop/a", json!({"app": "db", "tier": "front"}));
    assert_eq!(fixture.affected(&[front.clone(), db.clone()]), ["both", "not-db"]);
    assert_eq!(fixture.affected(&[db.clone(), front]), ["both", "not-db"]);
    assert_eq!(fixture.affected(&[back]), ["not-db"]);
    assert!(fixture.affected(&[db]).is_empty());
}

#[tokio::test]
async fn an_index_lookup_depends_on_the_objects_under_its_value() {
    let fixture = Fixture::new().await;
    let filter = ListFilter { namespace: Some("shop"), index: Some(("node", "n1")), labels: None };
    fixture.evaluate("node", |lookups, dependent| lookups.record_list(dependent, READ, &filter));
    let affected = |key, node| fixture.affected(&[fixture.cluster.put(key, json!({}), json!({"node": node}))]).len();
    assert_eq!([affected("shop/a", "n1"), affected("shop/a", "n2"), affected("team/a", "n1")], [1, 0, 0]);
}

#[tokio::test]
async fn a_lookup_counts_before_its_call_ends() {
    let fixture = Fixture::new().await;
    fixture.evaluate("pod", |lookups, dependent| {
        lookups.record_get(dependent, READ, &key("shop/during"));
        assert!(fixture.is_affected_by("shop/during"));
    });
}

#[tokio::test]
async fn past_the_limit_an_evaluation_depends_on_the_whole_subscription_and_stores_no_more() {
    let fixture = Fixture::new().await;
    let get_many = |count: usize| {
        fixture.evaluate("pod", |lookups, dependent| {
            // A repeated lookup is stored once.
            for number in [0, 0].into_iter().chain(0..count) {
                lookups.record_get(dependent, READ, &key(&format!("shop/{number}")));
            }
        });
    };
    get_many(MAX_LOOKUPS);
    assert!(!fixture.is_affected_by("team/unread"));
    get_many(MAX_LOOKUPS + 50);
    assert!(fixture.is_affected_by("team/unread"));
    assert_eq!(fixture.lookups.0.lock().lookups[&fixture.dependent("pod")].len(), MAX_LOOKUPS + 1);
}

#[tokio::test]
async fn a_new_evaluation_replaces_the_earlier_lookups_and_forgetting_leaves_nothing() {
    let fixture = Fixture::new().await;
    fixture.evaluate("pod", |lookups, dependent| lookups.record_get(dependent, READ, &key("shop/old")));
    fixture.evaluate("pod", |lookups, dependent| lookups.record_get(dependent, READ, &key("shop/new")));
    assert_eq!(["shop/old", "shop/new"].map(|key| fixture.is_affected_by(key)), [false, true]);
    fixture.lookups.forget(&fixture.dependent("pod"));
    let table = fixture.lookups.0.lock();
    assert!(table.lookups.is_empty() && table.buckets.is_empty());
}

/// A lookup in the naive model, which compares every change with every lookup.
struct ModelLookup {
    subscription: &'static str,
    namespace: Option<&'static str>,
    name: Option<&'static str>,
    labels: LabelSelector,
    node: Option<&'static str>,
}

const SUBSCRIPTIONS: [&str; 2] = [READ, "other"];
const NAMESPACES: [&str; 2] = ["shop", "team"];
/// Names, label values and index values are the same words, so that mixing them up would show.
const WORDS: [&str; 3] = ["a", "b", "c"];
const SELECTORS: [&str; 6] = ["", "app=a", "app=a,node=b", "app in (a,b)", "app!=c,node=c", "!missing,node=a"];

fn pick<T: Copy>(random: &mut fastrand::Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// Makes one random lookup, and returns it for the model.
fn look_up(random: &mut fastrand::Rng, lookups: &Lookups, dependent: &Dependent) -> ModelLookup {
    let subscription = pick(random, &SUBSCRIPTIONS);
    let namespace = Some(pick(random, &NAMESPACES));
    if random.bool() {
        let name = pick(random, &WORDS);
        lookups.record_get(dependent, subscription, &ObjectKey::new(namespace, name));
        return ModelLookup { subscription, namespace, name: Some(name), labels: LabelSelector::default(), node: None };
    }
    let namespace = namespace.filter(|_| random.bool());
    let labels = parse(json!(pick(random, &SELECTORS)));
    let node = random.bool().then(|| pick(random, &WORDS));
    let index = node.map(|node| ("node", node));
    lookups.record_list(dependent, subscription, &ListFilter { namespace, labels: Some(&labels), index });
    ModelLookup { subscription, namespace, name: None, labels, node }
}

#[tokio::test]
async fn random_lookups_and_changes_affect_the_same_objects_as_in_a_naive_model() {
    let fixture = Fixture::new().await;
    let lookups = &fixture.lookups;
    let random = &mut fastrand::Rng::with_seed(7);
    let mut model: BTreeMap<Dependent, Vec<ModelLookup>> = BTreeMap::new();
    let mut matches = 0;
    for step in 0..3000 {
        let dependent = (pick(random, &fixture.subscriptions), key(&random.u8(..8).to_string()));
        match random.u8(..30) {
            0 => {
                lookups.forget_all(dependent.0);
                model.retain(|(subscription, _), _| *subscription != dependent.0);
            }
            1..5 => {
                lookups.forget(&dependent);
                model.remove(&dependent);
            }
            _ => {
                lookups.forget(&dependent);
                let made = (0..random.u8(..4)).map(|_| look_up(random, lookups, &dependent)).collect();
                model.insert(dependent, made);
            }
        }

        let [name, app, label, node] = [(); 4].map(|()| pick(random, &WORDS));
        let namespace = pick(random, &NAMESPACES);
        let labels = json!({"app": app, "node": label});
        let object = fixture.cluster.put(&format!("{namespace}/{name}"), labels, json!({"node": node}));
        let dependents_with = |is_match: &dyn Fn(&ModelLookup) -> bool| -> BTreeSet<Dependent> {
            let matching =
                model.iter().filter(|(_, own)| own.iter().any(|one| one.subscription == READ && is_match(one)));
            matching.map(|(dependent, _)| dependent.clone()).collect()
        };
        let expected = dependents_with(&|lookup| {
            lookup.namespace.is_none_or(|wanted| wanted == namespace)
                && lookup.name.is_none_or(|wanted| wanted == name)
                && lookup.node.is_none_or(|wanted| wanted == node)
                && lookup.labels.matches(&object)
        });
        assert_eq!(lookups.affected_by(READ, &fixture.view, [&object].into_iter()), expected, "step {step}");
        assert_eq!(lookups.dependents_of(READ), dependents_with(&|_| true), "step {step}");
        matches += expected.len();
    }
    assert!(matches > 1000, "the changes should often match a lookup");
}
