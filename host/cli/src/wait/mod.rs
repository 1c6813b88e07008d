//! `kubehook wait`.

mod condition;
mod conditions;
mod json_path;
mod status_condition;

use std::time::Duration;

use anyhow::{Result, bail};
use kubehook_cluster::text::{one_line, shortened};
use kubehook_cluster::{Kind, Query, Reason, SourceError};
use kubehook_informer::{WaitError, WaitOptions};
use serde_json::Value;

use self::condition::{WaitCondition, object_key};
use self::conditions::Conditions;
use crate::exit::Exit;
use crate::logging::print_error;
use crate::selection::Selection;
use crate::{secret, stdout};

/// What a negative timeout means to kubectl.
const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);
const SHOWN_OBJECTS: usize = 20;
const SHOWN_BYTES_EACH: usize = 500;

#[derive(clap::Args)]
pub struct Args {
    /// `present`, `absent`, `create`, `delete`, `count=N`, `condition=TYPE[=STATUS]` or `jsonpath={.a.b}[=VALUE]`
    /// (repeatable).
    ///
    /// With several conditions, all must hold at the same moment.
    #[arg(long = "for", value_name = "CONDITION", required = true)]
    conditions: Vec<WaitCondition>,

    /// When to give up and exit 1; 0 checks once, and a negative duration waits for a week
    #[arg(long, value_name = "DURATION", default_value = "30s", allow_hyphen_values = true, value_parser = parse_timeout)]
    timeout: Duration,

    #[command(flatten)]
    selection: Selection,
}

fn parse_timeout(text: &str) -> Result<Duration, humantime::DurationError> {
    let length = humantime::parse_duration(text.strip_prefix('-').unwrap_or(text))?;
    Ok(if text.starts_with('-') && !length.is_zero() { WEEK } else { length })
}

pub async fn wait(Args { conditions, timeout, selection }: Args) -> Result<Exit> {
    let mut conditions = Conditions::new(conditions);
    let informer = selection.informer(conditions.projection()).await?;
    let query = informer.query();
    let result =
        informer.await_list(WaitOptions::default().timeout(timeout), |objects| conditions.are_met(objects)).await;
    let failure = match result {
        Ok(objects) => {
            let kind = kubectl_name(&query.resource.kind);
            let line = |object| one_line(&format!("{kind}/{} condition met", object_key(object).name())) + "\n";
            stdout::print(&conditions.objects_to_report(&objects).iter().map(line).collect::<String>())?;
            return Ok(Exit::Success);
        }
        Err(WaitError::TimedOut { last_seen, failing }) => {
            timeout_report(&conditions, query, timeout, last_seen, failing)
        }
        Err(WaitError::Condition(error)) => format!("{error:#}"),
        Err(error) => bail!("cannot list {query}: {error}"),
    };
    print_error(failure);
    Ok(Exit::Failed)
}

fn timeout_report(
    conditions: &Conditions,
    query: &Query,
    timeout: Duration,
    last_seen: Option<Vec<Value>>,
    failing: Option<SourceError>,
) -> String {
    let kind = &query.resource.kind;
    let timeout = humantime::format_duration(timeout);
    let mut lines = vec![format!("timed out after {timeout} waiting for {} on {query}", conditions.describe(kind))];
    // The wait reports objects that do not decode as `Invalid`. What it has seen is then incomplete.
    if let Some(error) = failing.as_ref().filter(|error| error.reason == Reason::Invalid) {
        lines.push(one_line(&error.to_string()));
        return lines.join("\n");
    }
    lines.push(match last_seen.as_ref().map(Vec::len) {
        None => "last seen: nothing, since no list was answered".to_owned(),
        Some(0) => "last seen: no such object".to_owned(),
        Some(1) => "last seen: 1 object".to_owned(),
        Some(count) => format!("last seen: {count} objects"),
    });
    let mut objects = last_seen.unwrap_or_default();
    objects.sort_by_cached_key(|object| !conditions.is_blocked_by(object));
    let more = objects.len().saturating_sub(SHOWN_OBJECTS);
    for object in objects.into_iter().take(SHOWN_OBJECTS) {
        let state = conditions.state_of(&secret::masked(kind, object.clone()));
        lines.push(one_line(&format!("  {}: {}", object_key(&object), shortened(&state, SHOWN_BYTES_EACH))));
    }
    lines.extend((more > 0).then(|| format!("  and {more} more")));
    lines.extend(failing.map(|error| format!("the last request failed: {error}")));
    lines.join("\n")
}

/// The kind as kubectl prints it, such as `deployment.apps`.
fn kubectl_name(kind: &Kind) -> String {
    format!("{}.{}", kind.name().to_lowercase(), kind.group()).trim_end_matches('.').to_owned()
}
