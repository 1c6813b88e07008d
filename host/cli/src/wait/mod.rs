//! `kubehook wait`.

mod goal;
mod json_path;
mod status_condition;

use std::time::Duration;

use anyhow::{Result, bail};
use kubehook_cluster::text::{one_line, shortened};
use kubehook_cluster::{Kind, ObjectKey, Query, SourceError};
use kubehook_informer::{WaitError, WaitOptions};
use serde_json::Value;

use self::goal::Goal;
use crate::selection::Selection;
use crate::{Exit, print_error, secret, stdout};

/// What a negative timeout means to kubectl.
const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);
const SHOWN_OBJECTS: usize = 20;
const SHOWN_BYTES_EACH: usize = 500;

#[derive(clap::Args)]
pub struct Args {
    /// present, absent, create, delete, count=N, condition=TYPE[=STATUS] or jsonpath={.a.b}[=VALUE]
    #[arg(long = "for", value_name = "CONDITION")]
    goal: Goal,

    /// When to give up and exit 1. Zero checks once, and a negative one waits for a week
    #[arg(long, value_name = "DURATION", default_value = "30s", allow_hyphen_values = true, value_parser = parse_timeout)]
    timeout: Duration,

    #[command(flatten)]
    selection: Selection,
}

fn parse_timeout(text: &str) -> Result<Duration, humantime::DurationError> {
    let length = humantime::parse_duration(text.strip_prefix('-').unwrap_or(text))?;
    Ok(if text.starts_with('-') && !length.is_zero() { WEEK } else { length })
}

pub async fn wait(Args { mut goal, timeout, selection }: Args) -> Result<Exit> {
    let informer = selection.informer(goal.projection()).await?;
    let query = informer.query();
    let ending = informer.await_list(WaitOptions::default().timeout(timeout), |objects| goal.is_met(objects)).await;
    let failure = match ending {
        Ok(objects) => {
            let kind = kubectl_name(&query.resource.kind);
            let line = |object| one_line(&format!("{kind}/{} condition met", key(object).name())) + "\n";
            stdout::print(&goal.met_by(&objects).iter().map(line).collect::<String>())?;
            return Ok(Exit::Success);
        }
        Err(WaitError::TimedOut { last_seen, failing }) => timeout_report(&goal, query, timeout, last_seen, failing),
        Err(WaitError::Condition(error)) => format!("{error:#}"),
        Err(error) => bail!("cannot list {query}: {error}"),
    };
    print_error(failure);
    Ok(Exit::Failed)
}

fn timeout_report(
    goal: &Goal,
    query: &Query,
    timeout: Duration,
    last_seen: Option<Vec<Value>>,
    failing: Option<SourceError>,
) -> String {
    let (kind, timeout) = (&query.resource.kind, humantime::format_duration(timeout));
    let mut lines = vec![format!("timed out after {timeout} waiting for {} on {query}", goal.describe(kind))];
    lines.push(match last_seen.as_ref().map(Vec::len) {
        None => "last seen: nothing, since no list was answered".to_owned(),
        Some(0) => "last seen: no such object".to_owned(),
        Some(1) => "last seen: 1 object".to_owned(),
        Some(count) => format!("last seen: {count} objects"),
    });
    let mut objects = last_seen.unwrap_or_default();
    objects.sort_by_cached_key(|object| !goal.is_held_up_by(object));
    let more = objects.len().saturating_sub(SHOWN_OBJECTS);
    for object in objects.into_iter().take(SHOWN_OBJECTS) {
        let state = goal.state_of(&secret::masked(kind, object.clone()));
        lines.push(one_line(&format!("  {}: {}", key(&object), shortened(&state, SHOWN_BYTES_EACH))));
    }
    lines.extend((more > 0).then(|| format!("  and {more} more")));
    lines.extend(failing.map(|error| format!("the last request failed: {error}")));
    lines.join("\n")
}

/// Such as `deployment.apps`.
fn kubectl_name(kind: &Kind) -> String {
    format!("{}.{}", kind.name().to_lowercase(), kind.group()).trim_end_matches('.').to_owned()
}

fn key(object: &Value) -> ObjectKey {
    let metadata = &object["metadata"];
    ObjectKey::new(metadata["namespace"].as_str(), metadata["name"].as_str().unwrap_or_default())
}
