//! The id of an event. Receivers store ids, so the derivation must never change.

use kubehook_informer::{Change, DeleteCause};
use sha2::{Digest, Sha256};

use crate::bindings::EventResource;

/// Returns a version 8 UUID from the SHA-256 of the subscription's name, the UID, the action and the version.
///
/// Each part follows its length, as 8 big-endian bytes. The nonce of a resync comes last, in the same form.
pub fn event_id(call: &EventResource) -> String {
    let object = &call.event.object;
    let action = action(call);
    let mut hasher = Sha256::new();
    for part in [&*call.subscription, object.uid(), action, object.version()] {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    if action == "resync" {
        hasher.update(call.event.nonce.to_be_bytes());
    }
    let mut hash = hasher.finalize();
    // The version and the variant of RFC 9562.
    hash[6] = hash[6] & 0x0f | 0x80;
    hash[8] = hash[8] & 0x3f | 0x80;
    let hex = format!("{hash:x}");
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..32]].join("-")
}

fn action(call: &EventResource) -> &'static str {
    match call.event.change {
        _ if call.is_finalize => "finalize",
        Change::Add { .. } => "add",
        Change::Update { .. } => "update",
        Change::Delete { .. } if call.event.delete_cause == Some(DeleteCause::Unsubscribed) => "unsubscribe",
        Change::Delete { .. } => "delete",
        Change::Resync { .. } => "resync",
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::sync::Arc;

    use kubehook_cluster::{Object, Resource};
    use kubehook_informer::{Cause, Event};

    use super::*;
    use crate::testing::{key, kind};

    const ADD: Change = Change::Add { initial: false };
    const DELETE: Change = Change::Delete { final_state_unknown: false };
    const RESYNC: Change = Change::Resync { cause: Cause::Periodic };

    fn object(uid: &str, version: &str) -> Object {
        let resource = Arc::new(Resource::built_in(&kind("v1", "ConfigMap")).unwrap());
        Object::from_identity(&resource, key("shop/prices"), uid, version)
    }

    /// The id of `change` to one object, after `edit` has changed the call.
    fn id(change: Change, edit: impl FnOnce(&mut EventResource)) -> String {
        let event = Event::new(change, object("u-1", "7"));
        let mut call = EventResource { subscription: "maps".into(), event, attempt: 1, is_finalize: false };
        edit(&mut call);
        event_id(&call)
    }

    #[test]
    fn the_id_of_each_action_is_the_same_in_every_release() {
        assert_eq!(id(ADD, |_| ()), "c14786ed-a61e-8f10-8538-50e85dc50197");
        assert_eq!(id(Change::Update { old: object("u-1", "6") }, |_| ()), "31e4c87f-00b0-833c-b95c-b71caceb3ee6");
        assert_eq!(id(DELETE, |_| ()), "cf3e5a32-0052-887e-89e7-b5572b80de33");
        let unsubscribed = id(DELETE, |call| call.event.delete_cause = Some(DeleteCause::Unsubscribed));
        assert_eq!(unsubscribed, "3839a08f-ef80-8f11-b734-f5d5c377f74c");
        assert_eq!(id(RESYNC, |call| call.event.nonce = 9), "1f560762-c4e1-82d3-85e3-8804208c20df");
        assert_eq!(id(ADD, |call| call.is_finalize = true), "b54b8b89-1c5c-8870-b9e4-5abd61f67e76");
    }

    #[test]
    fn a_repeat_has_the_same_id_however_it_is_delivered() {
        assert_eq!(id(Change::Add { initial: true }, |call| call.attempt = 3), id(ADD, |_| ()));
        let unmatched = id(DELETE, |call| call.event.delete_cause = Some(DeleteCause::Unmatched));
        assert_eq!(unmatched, id(Change::Delete { final_state_unknown: true }, |_| ()));
        let finalize_in_a_resync = id(RESYNC, |call| {
            call.is_finalize = true;
            call.event.nonce = 9;
        });
        assert_eq!(finalize_in_a_resync, id(DELETE, |call| call.is_finalize = true));
    }

    #[test]
    fn each_subscription_object_version_and_resync_has_its_own_id() {
        let ids = [
            id(RESYNC, |_| ()),
            id(RESYNC, |call| call.subscription = "others".into()),
            id(RESYNC, |call| call.event.object = object("u-2", "7")),
            id(RESYNC, |call| call.event.object = object("u-1", "8")),
            id(RESYNC, |call| call.event.nonce = 1),
            // The parts have the same text as the first id's when they are joined.
            id(RESYNC, |call| {
                call.subscription = "mapsu".into();
                call.event.object = object("-1", "7");
            }),
        ];
        assert_eq!(BTreeSet::from_iter(&ids).len(), ids.len());
    }
}
