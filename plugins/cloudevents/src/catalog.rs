//! Finds the subscriptions that hold a resource.

use kubehook_sdk::prelude::*;
use kubehook_sdk::subscriptions::SubscriptionInfo;

use crate::ocm::Resource;
use crate::refusal::Refusal;

/// The subscriptions to `resource`. It is refused if there is none.
pub fn subscriptions_to(resource: &Resource) -> Result<Vec<SubscriptionInfo>, Refusal> {
    let mut found = subscriptions::current();
    found.retain(|own| own.plural.as_ref().is_some_and(|plural| Resource::at(&own.api_version, plural) == *resource));
    if found.is_empty() {
        return Err(Refusal::new(404, format!("the plugin knows no objects of {:?}", resource.to_string())));
    }
    Ok(found)
}

/// The objects in a cluster's namespace; of a kind that has no namespaces, the one of the cluster's name.
pub fn objects_of(subscription: &SubscriptionInfo, cluster: &str) -> Box<dyn Iterator<Item = Result<Object, Problem>>> {
    if subscription.namespaced == Some(true) {
        Box::new(cache::list(&subscription.name, Selection::all().namespace(cluster)))
    } else {
        Box::new(cache::get(&subscription.name, &Key::cluster_scoped(cluster)).transpose().into_iter())
    }
}
