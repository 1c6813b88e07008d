//! The posts that are waiting or being retried. Their objects may recover or go before a post succeeds.

use kubehook_sdk::prelude::*;

use crate::trouble::Trouble;

pub fn get(uid: &str) -> Result<Option<Trouble>> {
    state::get(&key(uid))
}

/// While the state is full, a retry has only the object to go by.
pub fn keep(trouble: &Trouble) {
    state::set(&key(&trouble.uid), trouble).ok();
}

pub fn forget(uid: &str) {
    state::delete(&key(uid));
}

fn key(uid: &str) -> String {
    format!("unposted/{uid}")
}
