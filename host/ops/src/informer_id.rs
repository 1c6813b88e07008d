//! The short id of an informer: the label `informer` of its metrics, and its `id` in the status.
//!
//! The query itself cannot be a label, since a selector may hold an object's name. Dashboards refer to the id, so it
//! depends only on the query's values, and not on any Rust name.

use kubehook_cluster::{Pointer, Projection, Query};
use serde_json::json;
use sha2::{Digest, Sha256};

/// The first eight hex digits of the SHA-256 of a JSON array, which keeps the parts of the query apart.
pub fn informer_id(query: &Query) -> String {
    let Query { resource, namespace, labels, fields, projection, shard } = query;
    let Projection { keep, managed_fields } = projection;
    let kept_fields: Option<Vec<_>> = keep.as_ref().map(|pointers| pointers.iter().map(Pointer::steps).collect());
    let values = json!([
        resource.kind.api_version(),
        resource.kind.name(),
        resource.plural,
        namespace,
        labels.to_string(),
        fields.to_string(),
        kept_fields,
        managed_fields,
        shard.map(|shard| shard.to_string()),
    ]);
    format!("{:.8x}", Sha256::digest(values.to_string()))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::sync::Arc;

    use kubehook_cluster::{FieldSelector, Kind, LabelSelector, Resource, Shard};

    use super::*;

    fn resource(api_version: &str, kind: &str, plural: &str) -> Arc<Resource> {
        Arc::new(Resource { kind: Kind::new(api_version, kind).unwrap(), plural: plural.to_owned(), namespaced: true })
    }

    fn keeping(steps: &[&str]) -> Projection {
        Projection { keep: Some([Pointer::from_steps(steps.iter().copied())].into()), managed_fields: false }
    }

    fn query() -> Query {
        Query {
            resource: resource("apps/v1", "Deployment", "deployments"),
            namespace: Some("shop".to_owned()),
            labels: "app=web".parse().unwrap(),
            fields: FieldSelector::name("web"),
            projection: keeping(&["spec", "replicas"]),
            shard: Some(Shard::new(0, 2).unwrap()),
        }
    }

    #[test]
    fn the_id_of_a_query_is_the_same_in_every_release() {
        assert_eq!(informer_id(&query()), "77234291");
    }

    #[test]
    fn each_part_of_a_query_changes_its_id() {
        let queries = [
            query(),
            Query { resource: resource("apps/v2", "Deployment", "deployments"), ..query() },
            Query { resource: resource("apps/v1", "Other", "deployments"), ..query() },
            Query { resource: resource("apps/v1", "Deployment", "others"), ..query() },
            Query { namespace: None, ..query() },
            Query { namespace: Some("other".to_owned()), ..query() },
            Query { labels: LabelSelector::default(), ..query() },
            Query { fields: FieldSelector::default(), ..query() },
            // The same text, as a field selector and as a label selector.
            Query { labels: "metadata.name=web".parse().unwrap(), fields: FieldSelector::default(), ..query() },
            Query { projection: Projection::default(), ..query() },
            Query { projection: Projection::metadata_only(), ..query() },
            Query { projection: keeping(&["spec/replicas"]), ..query() },
            Query { projection: Projection { managed_fields: true, ..query().projection }, ..query() },
            Query { shard: None, ..query() },
            Query { shard: Some(Shard::new(1, 2).unwrap()), ..query() },
            Query { shard: Some(Shard::new(0, 3).unwrap()), ..query() },
        ];
        let ids: BTreeSet<_> = queries.iter().map(informer_id).collect();
        assert_eq!(ids.len(), queries.len());
    }
}
