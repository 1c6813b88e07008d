//! Reading the annotations.

use jiff::Timestamp;
use kubehook_sdk::Object;

const AT: &str = "ttl.kubehook.io/at";
const AFTER: &str = "ttl.kubehook.io/after";
/// Controllers make these from a template, so their annotations are the author's own.
const TEMPLATED_KINDS: [&str; 3] = ["Pod", "Job", "PersistentVolumeClaim"];

/// When the object's time is up, if ever. An error says what is wrong with its annotation.
pub fn of(object: &Object) -> Result<Option<Timestamp>, String> {
    if may_have_copied_annotations(object) {
        return Ok(None);
    }
    if let Some(text) = object.annotation(AT) {
        let unfit = |_| format!("{AT} must be a time with an offset, such as 2030-01-31T18:00:00Z, not {text:?}");
        return text.trim().parse().map(Some).map_err(unfit);
    }
    let Some(text) = object.annotation(AFTER) else { return Ok(None) };
    let lifetime = humantime::parse_duration(&text)
        .map_err(|_| format!("{AFTER} must be a duration, such as 90s, 1h30m or 7d, not {text:?}"))?;
    let created = object.field::<String>("/metadata/creationTimestamp").ok().flatten();
    let created: Timestamp =
        created.and_then(|text| text.parse().ok()).ok_or(format!("{AFTER} needs a creationTimestamp to count from"))?;
    created.checked_add(lifetime).map(Some).map_err(|_| format!("{AFTER} is too long: {text:?}"))
}

/// A Deployment copies its annotations to its ReplicaSets, and never removes them there. Other controllers do likewise.
fn may_have_copied_annotations(object: &Object) -> bool {
    let has_annotation = [AT, AFTER].iter().any(|key| object.annotation(key).is_some());
    let has_controller = || object.controller().is_ok_and(|controller| controller.is_some());
    has_annotation && !TEMPLATED_KINDS.contains(&object.kind().as_str()) && has_controller()
}
