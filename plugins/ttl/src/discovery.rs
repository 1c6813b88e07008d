//! Keeping one subscription for each kind that the plugin may delete.

use std::collections::BTreeSet;

use kubehook_sdk::prelude::*;
use kubehook_sdk::subscriptions::ServedKind;

/// Opens and ends subscriptions to match the cluster and the grants, and returns how many it wants.
pub fn follow_granted_kinds() -> Result<usize> {
    let mut wanted = BTreeSet::new();
    for kind in subscriptions::kinds()?.iter().filter(|kind| can_expire(kind)) {
        let name = qualified_plural(kind);
        let subscription = Subscription::new(&kind.api_version, &kind.kind).name(&name).metadata_only();
        // One that is open already stays as it is. One kind that fails must not keep the others out.
        if let Err(problem) = subscriptions::subscribe(&subscription) {
            log::warn(format!("cannot watch {name} yet: {problem}"));
        }
        wanted.insert(name);
    }
    for unwanted in subscriptions::current().iter().filter(|open| open.dynamic && !wanted.contains(&open.name)) {
        subscriptions::unsubscribe(&unwanted.name)?;
    }
    Ok(wanted.len())
}

/// Events are many, are served by two groups, and expire by themselves.
fn can_expire(kind: &ServedKind) -> bool {
    !matches!(qualified_plural(kind).as_str(), "events" | "events.events.k8s.io")
        && [Verb::List, Verb::Watch, Verb::Delete].iter().all(|verb| kind.granted.contains(verb))
}

fn qualified_plural(kind: &ServedKind) -> String {
    match kind.api_version.split_once('/') {
        Some((group, _)) => format!("{}.{group}", kind.plural),
        None => kind.plural.clone(),
    }
}
