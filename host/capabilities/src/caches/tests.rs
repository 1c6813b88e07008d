use serde_json::json;

use super::*;
use crate::testing::{TestCluster, parse, publish};

fn cluster() -> TestCluster {
    let cluster = TestCluster::new();
    cluster.put("shop/a", json!({"app": "web", "tier": "front"}), json!({"node": "n1"}));
    cluster.put("shop/b", json!({"app": "web"}), json!({"node": "n2"}));
    cluster.put("team/c", json!({"app": "db", "tier": "front"}), json!({"node": "n1"}));
    cluster
}

fn names(view: &CacheView, filter: &ListFilter<'_>) -> String {
    let objects = view.page(filter, None, usize::MAX).map_err(|problem| problem.message);
    objects.expect("the list should work").iter().map(|object| object.key().name()).collect()
}

fn select(view: &CacheView, selector: &str) -> String {
    names(view, &ListFilter { labels: Some(&parse(json!(selector))), ..ListFilter::default() })
}

fn has_index(informer: &Informer, name: &str) -> bool {
    informer.by_index(name, "").is_ok()
}

#[tokio::test]
async fn a_declared_index_is_shared_by_fields_and_goes_with_the_last_view_that_declares_it() {
    let cluster = cluster();
    let first = cluster.view(json!({"node": {"fields": ["/data/node"]}})).await;
    let second = cluster.view(json!({"host": {"fields": ["/data/node"]}})).await;
    let informer = first.informers[0].clone();
    let name = shared_index_name(&first.spec.indexes["node"]);

    drop(first);
    assert!(has_index(&informer, &name));
    assert_eq!(names(&second, &ListFilter { index: Some(("host", "n1")), ..ListFilter::default() }), "ac");
    drop(second);
    assert!(!has_index(&informer, &name));
}

#[tokio::test]
async fn the_label_index_is_built_on_first_use_and_goes_with_the_last_view_that_used_it() {
    let cluster = cluster();
    let bystander = cluster.view(json!({})).await;
    let informer = &bystander.informers[0];
    let first = cluster.view(json!({})).await;
    let second = cluster.view(json!({})).await;
    assert_eq!(select(&bystander, "tier"), "ac");
    assert!(!has_index(informer, LABEL_INDEX));

    assert_eq!(select(&first, "app=web"), "ab");
    assert_eq!(select(&second, "app=web,tier=front"), "a");
    drop(first);
    assert!(has_index(informer, LABEL_INDEX));
    drop(second);
    assert!(!has_index(informer, LABEL_INDEX));
}

#[tokio::test]
async fn a_reload_keeps_the_label_index_only_if_the_replaced_view_used_it() {
    let cluster = cluster();
    let views = CacheViews::default();
    let original = cluster.view(json!({})).await;
    let informer = original.informers[0].clone();
    publish(&views, &original);
    assert_eq!(select(&original, "app=db"), "c");
    drop(original);

    publish(&views, &cluster.view(json!({})).await);
    assert!(has_index(&informer, LABEL_INDEX));
    publish(&views, &cluster.view(json!({})).await);
    assert!(!has_index(&informer, LABEL_INDEX));
}
