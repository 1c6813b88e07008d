//! Which subscriptions hold which resource. The settings decide that, so it is learnt from their adds.

use std::collections::BTreeSet;

use kubehook_sdk::prelude::*;

use crate::ocm::Resource;
use crate::refusal::Refusal;

/// A full state must not hold back the add, and the next add notes the same.
pub fn note(event: &Event, object: &Object) {
    state::set(&(prefix(&Resource::of(object)) + &event.subscription()), &()).ok();
}

/// A subscription that holds at least one object.
pub struct Holder {
    pub subscription: String,
    /// Any of its objects, which shows their kind and whether they are in namespaces.
    pub sample: Object,
}

/// The subscriptions that hold objects of `resource` now. It is refused if none is known to be for that resource.
pub fn holders(resource: &Resource) -> Result<Vec<Holder>, Refusal> {
    let prefix = prefix(resource);
    let mut names: BTreeSet<_> = state::keys(&prefix).into_iter().map(|key| key[prefix.len()..].to_owned()).collect();
    // The default name also finds a subscription that has brought no add.
    names.insert(resource.plural.clone());

    let (mut holders, mut is_watched) = (Vec::new(), false);
    for subscription in names {
        match cache::list(&subscription, Selection::all().page_size(1)).next() {
            None => is_watched = true,
            Some(Ok(sample)) if Resource::of(&sample) == *resource => holders.push(Holder { subscription, sample }),
            // There is no subscription of that name, or a reload has given it another kind.
            Some(Ok(_) | Err(Problem::Invalid(_))) => {}
            Some(Err(problem)) => return Err(problem.into()),
        }
    }
    if holders.is_empty() && !is_watched {
        return Err(Refusal::new(404, format!("the plugin knows no objects of {:?}", resource.to_string())));
    }
    Ok(holders)
}

impl Holder {
    /// The objects in a cluster's namespace; of a kind that has no namespaces, the one of the cluster's name.
    pub fn objects_of(&self, cluster: &str) -> Box<dyn Iterator<Item = Result<Object, Problem>>> {
        match self.sample.namespace() {
            Some(_) => Box::new(cache::list(&self.subscription, Selection::all().namespace(cluster))),
            None => Box::new(cache::get(&self.subscription, &Key::cluster_scoped(cluster)).transpose().into_iter()),
        }
    }
}

fn prefix(resource: &Resource) -> String {
    format!("holds/{resource}/")
}
