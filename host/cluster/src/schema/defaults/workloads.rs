//! The defaults of workloads and Jobs.

use serde_json::json;

use super::fields::{at, fill, map, set_default};
use crate::schema::types::Fields;

const ROLLING_UPDATE: &str = "RollingUpdate";
const TEMPLATE_LABELS: &[&str] = &["spec", "template", "metadata", "labels"];

pub fn deployment_strategy(strategy: &mut Fields) {
    set_default(strategy, "type", ROLLING_UPDATE);
    if at(strategy, &["type"]) == ROLLING_UPDATE {
        fill(strategy, &["rollingUpdate"], json!({"maxUnavailable": "25%", "maxSurge": "25%"}));
    }
}

pub fn daemon_set_strategy(strategy: &mut Fields) {
    set_default(strategy, "type", ROLLING_UPDATE);
    if at(strategy, &["type"]) == ROLLING_UPDATE {
        fill(strategy, &["rollingUpdate"], json!({"maxUnavailable": 1, "maxSurge": 0}));
    }
}

pub fn stateful_set_strategy(strategy: &mut Fields) {
    if !strategy.contains_key("type") {
        set_default(strategy, "type", ROLLING_UPDATE);
        set_default(strategy, "rollingUpdate", Fields::new());
    }
    if at(strategy, &["type"]) == ROLLING_UPDATE && strategy.contains_key("rollingUpdate") {
        fill(strategy, &["rollingUpdate"], json!({"partition": 0}));
    }
}

pub fn replication_controller(controller: &mut Fields) {
    copy_template_labels(controller, &["spec", "selector"]);
    copy_template_labels(controller, &["metadata", "labels"]);
}

/// The Job template of a CronJob gets none of these.
pub fn job(job: &mut Fields) {
    copy_template_labels(job, &["metadata", "labels"]);
    let Some(spec) = map(job, &["spec"]) else { return };
    if !spec.contains_key("parallelism") {
        set_default(spec, "completions", 1);
        set_default(spec, "parallelism", 1);
    }
    let backoff_limit = if spec.contains_key("backoffLimitPerIndex") { i32::MAX } else { 6 };
    set_default(spec, "backoffLimit", backoff_limit);
    let replacement = if spec.contains_key("podFailurePolicy") { "Failed" } else { "TerminatingOrFailed" };
    set_default(spec, "podReplacementPolicy", replacement);
    set_default(spec, "completionMode", "NonIndexed");
    set_default(spec, "suspend", false);
    set_default(spec, "manualSelector", false);
}

/// Labels the Job's Pods with its name. It runs before [`job`], which may copy those labels.
pub fn new_job(job: &mut Fields) {
    let name = at(job, &["metadata", "name"]);
    if at(job, &["spec", "manualSelector"]) != true && at(job, &["spec", "template"]).is_object() {
        let labels = json!({"job-name": name, "batch.kubernetes.io/job-name": name});
        fill(job, TEMPLATE_LABELS, labels);
    }
}

fn copy_template_labels(workload: &mut Fields, to: &[&str]) {
    if at(workload, to).is_null() {
        fill(workload, to, at(workload, TEMPLATE_LABELS).clone());
    }
}
