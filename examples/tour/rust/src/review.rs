//! What the tour does at admission.

use std::collections::BTreeMap;

use kubehook_sdk::admission::Request;
use kubehook_sdk::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::json;

/// The fields that the edit needs. The others stay as they are.
#[derive(Deserialize, Serialize)]
struct ConfigMap {
    metadata: Metadata,
    #[serde(default)]
    data: BTreeMap<String, String>,
}

#[derive(Deserialize, Serialize)]
struct Metadata {
    #[serde(default)]
    labels: BTreeMap<String, String>,
}

pub fn log_request() -> Result<()> {
    let Some(Request { operation, dry_run, user, .. }) = admission::request()? else {
        log::info!("no request");
        return Ok(());
    };
    let old_note = admission::old_object().and_then(|old| old.annotation("note"));
    log::info!("{}", json!([operation, dry_run, user.username, user.groups, old_note]));
    Ok(())
}

/// Refuses to delete a ConfigMap that has the label `protected`.
pub fn protect(event: &Event, map: &Object) -> Result<()> {
    if map.label("protected").is_some() {
        event.report(Finding::fail("protected", "it must stay"));
    }
    log_request()
}

/// Moves the key `draft` of a ConfigMap's data to `text`, and labels the ConfigMap with who did that.
pub fn publish(map: &Object) -> Result<Patch> {
    let Some(request) = admission::request()? else { return Ok(Patch::default()) };
    map.edit(|map: &mut ConfigMap| {
        if let Some(draft) = map.data.remove("draft") {
            map.data.insert("text".to_owned(), draft);
            map.metadata.labels.insert("example.com/by".to_owned(), request.user.username);
        }
        Ok(())
    })
}
