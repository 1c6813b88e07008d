//! Findings for a person: one row each, under their object.

use std::fmt::Write;

use kubehook_capabilities::FindingResult;
use kubehook_cluster::text::one_line;
use kubehook_runtime::PolicyResult;

use super::audit::{Audit, Placed};

pub fn render(audit: &Audit) -> String {
    let is_shown = |ruling: &&PolicyResult| ruling.result() != FindingResult::Pass;
    let of_plugins = || audit.breakdowns.iter().map(|breakdown| (breakdown.policy.as_str(), &breakdown.ruling));
    let all = || audit.results().map(|(placed, ruling)| (&*placed.verdict.policy, ruling)).chain(of_plugins());
    let name = |policy: &str, ruling: &PolicyResult| one_line(&format!("{policy}/{}", ruling.finding.rule));
    let widths =
        all().filter(|(_, ruling)| is_shown(ruling)).map(|(policy, ruling)| name(policy, ruling).chars().count());
    let width = widths.max().unwrap_or_default();

    let mut text = String::new();
    let mut section = |heading: &str, rows: Vec<(&str, &PolicyResult)>| {
        if rows.is_empty() {
            return;
        }
        writeln!(text, "{}", one_line(heading)).ok();
        for (policy, ruling) in rows {
            let (result, severity) = (ruling.result().to_string(), ruling.finding.severity.to_string());
            let message = one_line(&ruling.explanation().replace('\n', "; "));
            writeln!(text, "  {result:<5}  {severity:<8}  {:<width$}  {message}", name(policy, ruling)).ok();
        }
        text.push('\n');
    };
    let mut objects = 0;
    for on_object in audit.verdicts.chunk_by(is_same_object) {
        let Placed { verdict, origin } = &on_object[0];
        let rows = on_object.iter().flat_map(|Placed { verdict, .. }| {
            verdict.results.iter().filter(is_shown).map(|ruling| (&*verdict.policy, ruling))
        });
        let place = origin.as_ref().map(|origin| format!("  ({origin})")).unwrap_or_default();
        section(&format!("{}{place}", verdict.object), rows.collect());
        objects += 1;
    }
    section("plugins", of_plugins().collect());

    let count = |result| Some((all().filter(|(_, ruling)| ruling.result() == result).count(), result));
    let counts = FindingResult::ALL.into_iter().filter_map(count).filter(|(count, _)| *count > 0);
    let counts: Vec<_> = counts.map(|(count, result)| format!("{count} {result}")).collect();
    let findings = if counts.is_empty() { "no findings".to_owned() } else { counts.join(", ") };
    text + &format!("{objects} object{} judged: {findings}\n", if objects == 1 { "" } else { "s" })
}

fn is_same_object(a: &Placed, b: &Placed) -> bool {
    let (a, b) = (&a.verdict.object, &b.verdict.object);
    a.key() == b.key() && a.kind().same_objects(b.kind())
}
