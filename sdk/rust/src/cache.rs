//! The objects of the plugin's subscriptions, read with no request to the cluster.
//!
//! ```no_run
//! # use kubehook_sdk::prelude::*;
//! # fn count(node: &Object) -> Result<()> {
//! // With `Subscription::new("v1", "Pod").index("node", Index::fields(["/spec/nodeName"]))`.
//! for pod in cache::lookup("pods", "node", &node.name()) {
//!     println!("{} runs on {node}", pod?);
//! }
//! # Ok(()) }
//! ```

use crate::bindings::kubehook::plugin::reads;
use crate::{Key, Object, Problem, Selection, pages};

/// One object. It is never older than this plugin's own last write to it.
pub fn get(subscription: &str, key: &Key) -> Result<Option<Object>, Problem> {
    Ok(reads::cached(subscription, &key.to_wit())?.map(Object::owned))
}

/// The selected objects, sorted by namespace and name. They may lag behind this plugin's writes.
///
/// It holds one page at a time, so a cache of any size fits as long as the objects are not collected.
pub fn list(subscription: &str, selection: Selection) -> impl Iterator<Item = Result<Object, Problem>> + use<> {
    let (subscription, selection) = (subscription.to_owned(), selection.into_json());
    pages::objects(move |after| reads::cached_page(&subscription, &selection, after))
}

/// Like [`list`], for what an [index](crate::Subscription::index) has under `value`.
pub fn lookup(subscription: &str, index: &str, value: &str) -> impl Iterator<Item = Result<Object, Problem>> + use<> {
    list(subscription, Selection::indexed(index, value))
}
