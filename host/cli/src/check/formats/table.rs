//! Findings for a person: one row each, under their object or file.

use std::fmt::Write;

use kubehook_capabilities::FindingResult;
use kubehook_cluster::text::one_line;

use crate::check::audit::{Audit, Entry, Subject, counted};

pub fn render(audit: &Audit) -> String {
    let is_shown = |entry: &&Entry| entry.outcome() != FindingResult::Pass && !entry.is_baselined;
    let name = |entry: &Entry| one_line(&entry.rule_id());
    let widths = audit.entries().map(|(_, entry)| entry).filter(is_shown).map(|entry| name(entry).chars().count());
    let width = widths.max().unwrap_or_default();

    let mut text = String::new();
    let mut section = |heading: &str, entries: Vec<&Entry>| {
        if entries.is_empty() {
            return;
        }
        writeln!(text, "{}", one_line(heading)).ok();
        for entry in entries {
            let outcome = entry.outcome().to_string();
            let severity = entry.finding().severity.to_string();
            let message = one_line(&entry.explanation().replace('\n', "; "));
            writeln!(text, "  {outcome:<5}  {severity:<8}  {:<width$}  {message}", name(entry)).ok();
        }
        text.push('\n');
    };
    let mut of_run = Vec::new();
    for subject in &audit.subjects {
        let entries = subject.entries.iter().filter(is_shown);
        match heading(subject) {
            Some(heading) => section(&heading, entries.collect()),
            None => of_run.extend(entries),
        }
    }
    section("the whole check", of_run);
    text + &summary(audit)
}

fn heading(subject: &Subject) -> Option<String> {
    match (&subject.object, &subject.location) {
        (Some(object), Some(location)) => Some(format!("{object}  ({location})")),
        (Some(object), None) => Some(object.to_string()),
        (None, location) => location.as_ref().map(ToString::to_string),
    }
}

/// The notes, the policies that ran, and the number of each result.
pub fn summary(audit: &Audit) -> String {
    let count = |is_counted: &dyn Fn(&Entry) -> bool| audit.entries().filter(|(_, entry)| is_counted(entry)).count();
    let of_result =
        |result: FindingResult| (count(&|entry| entry.outcome() == result && !entry.is_baselined), result.to_string());
    let baselined = (count(&|entry| entry.is_baselined), "in the baseline".to_owned());
    let counts = FindingResult::ALL.into_iter().map(of_result).chain([baselined]).filter(|(count, _)| *count > 0);
    let counts: Vec<_> = counts.map(|(count, what)| format!("{count} {what}")).collect();
    let findings = if counts.is_empty() { "no findings".to_owned() } else { counts.join(", ") };
    let objects = audit.subjects.iter().filter(|subject| !subject.evaluated_by.is_empty()).count();

    let policies = if audit.policies.is_empty() { "none".to_owned() } else { audit.policies.join(", ") };
    let last = [format!("policies: {policies}"), format!("{} evaluated: {findings}", counted(objects, "object"))];
    audit.notes.iter().chain(&last).map(|line| one_line(line) + "\n").collect()
}
