//! The reason that a plugin is given for a delete.

use std::sync::Arc;

use kubehook_cluster::{FieldSelector, Object, PageRequest, Projection, Query, Reason, Source, SourceError};
use kubehook_informer::DeleteCause;

/// Returns the WIT's `delete-reason`. Only [`DeleteCause::Unmatched`] needs a request.
pub async fn delete_reason(
    source: &dyn Source,
    cause: DeleteCause,
    object: &Object,
) -> Result<&'static str, SourceError> {
    Ok(match cause {
        DeleteCause::Unsubscribed => "unsubscribed",
        DeleteCause::Unmatched if is_listed(source, object).await? => "unselected",
        DeleteCause::Unmatched | DeleteCause::Deleted => "deleted",
    })
}

/// Whether the cluster has an object of this name and UID. A subscription has the right to list, and may lack `get`.
async fn is_listed(source: &dyn Source, object: &Object) -> Result<bool, SourceError> {
    let query = Query {
        namespace: object.key().namespace().map(str::to_owned),
        fields: FieldSelector::name(object.key().name()),
        projection: Projection::metadata_only(),
        ..Query::all(Arc::clone(object.resource()))
    };
    let mut after = None;
    // An aggregated API may filter after it has cut a page, and so return empty pages first.
    loop {
        let page = match source.list(&query, PageRequest { limit: 500, after: after.as_deref() }).await {
            // The kind has been removed, and its objects with it.
            Err(error) if error.reason == Reason::NotFound => return Ok(false),
            other => other?,
        };
        if page.unreadable.contains(object.key()) {
            return Err(SourceError::new(Reason::Unavailable, format!("{object} exists, but its UID cannot be read")));
        }
        let is_found = page.objects.iter().any(|listed| listed.uid() == object.uid());
        if is_found || page.next.is_none() {
            return Ok(is_found);
        }
        after = page.next;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{TestCluster, key};

    #[tokio::test]
    async fn an_unmatched_object_is_unselected_only_while_its_uid_exists() {
        let test = TestCluster::new();
        let live = test.put("shop/prices", json!({}), json!({}));
        let node = test.cluster.apply(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}})).unwrap();
        let replaced = Object::from_identity(live.resource(), key("shop/prices"), "an-earlier-uid", "1");
        let gone = Object::from_identity(live.resource(), key("lab/prices"), live.uid(), "1");
        for (object, expected) in [(live, "unselected"), (node, "unselected"), (replaced, "deleted"), (gone, "deleted")]
        {
            assert_eq!(delete_reason(&test.cluster, DeleteCause::Unmatched, &object).await, Ok(expected), "{object}");
        }
    }

    #[tokio::test]
    async fn the_other_causes_do_not_depend_on_the_cluster() {
        let test = TestCluster::new();
        let live = test.put("shop/prices", json!({}), json!({}));
        assert_eq!(delete_reason(&test.cluster, DeleteCause::Deleted, &live).await, Ok("deleted"));
        assert_eq!(delete_reason(&test.cluster, DeleteCause::Unsubscribed, &live).await, Ok("unsubscribed"));
    }
}
