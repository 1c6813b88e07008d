//! Findings for a person: one row each, under their object.

use std::fmt::Write;

use kubehook_capabilities::FindingResult;
use kubehook_cluster::text::one_line;
use kubehook_runtime::PolicyResult;

use super::audit::{Audit, LocatedEvaluation};

pub fn render(audit: &Audit) -> String {
    let is_shown = |result: &&PolicyResult| result.result() != FindingResult::Pass;
    let of_plugins = || audit.plugin_failures.iter().map(|failure| (failure.policy.as_str(), &failure.result));
    let all = || audit.results().map(|(located, result)| (&*located.evaluation.policy, result)).chain(of_plugins());
    let name = |policy: &str, result: &PolicyResult| one_line(&format!("{policy}/{}", result.finding.rule));
    let widths =
        all().filter(|(_, result)| is_shown(result)).map(|(policy, result)| name(policy, result).chars().count());
    let width = widths.max().unwrap_or_default();

    let mut text = String::new();
    let mut section = |heading: &str, rows: Vec<(&str, &PolicyResult)>| {
        if rows.is_empty() {
            return;
        }
        writeln!(text, "{}", one_line(heading)).ok();
        for (policy, result) in rows {
            let outcome = result.result().to_string();
            let severity = result.finding.severity.to_string();
            let message = one_line(&result.explanation().replace('\n', "; "));
            writeln!(text, "  {outcome:<5}  {severity:<8}  {:<width$}  {message}", name(policy, result)).ok();
        }
        text.push('\n');
    };
    let mut objects = 0;
    for on_object in audit.evaluations.chunk_by(is_same_object) {
        let LocatedEvaluation { evaluation, origin } = &on_object[0];
        let rows = on_object.iter().flat_map(|LocatedEvaluation { evaluation, .. }| {
            evaluation.results.iter().filter(is_shown).map(|result| (&*evaluation.policy, result))
        });
        let location = origin.as_ref().map(|origin| format!("  ({origin})")).unwrap_or_default();
        section(&format!("{}{location}", evaluation.object), rows.collect());
        objects += 1;
    }
    section("plugins", of_plugins().collect());

    let count = |outcome| Some((all().filter(|(_, result)| result.result() == outcome).count(), outcome));
    let counts = FindingResult::ALL.into_iter().filter_map(count).filter(|(count, _)| *count > 0);
    let counts: Vec<_> = counts.map(|(count, result)| format!("{count} {result}")).collect();
    let findings = if counts.is_empty() { "no findings".to_owned() } else { counts.join(", ") };
    text + &format!("{objects} object{} evaluated: {findings}\n", if objects == 1 { "" } else { "s" })
}

fn is_same_object(a: &LocatedEvaluation, b: &LocatedEvaluation) -> bool {
    let a = &a.evaluation.object;
    let b = &b.evaluation.object;
    a.key() == b.key() && a.kind().same_objects(b.kind())
}
