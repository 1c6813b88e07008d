//! `kubehook check` with the cel plugin, beside Kyverno's command, on the same ValidatingAdmissionPolicies.
//!
//! The policies are in `bench/cel/policies.yaml`, and the input is the 10,000 Pods alone. A run counts only if it has
//! the same 3,000 failures, with the same messages.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use kubehook_tests::{Workspace, in_repository};
use serde_json::Value;

use super::check::{kyverno_command, manifests};
use super::timing::seconds;
use crate::Options;
use crate::figures::grouped;
use crate::report::{Table, Target};

/// A policy's name, a Pod's name, and the message.
type Failures = BTreeSet<[String; 3]>;

pub fn run(options: &Options) -> Result<Target> {
    let workspace = Workspace::with("cel", &std::fs::read_to_string(in_repository("plugins/cel/cel.yaml"))?);
    workspace.save("policies.yaml", std::fs::read(in_repository("bench/cel/policies.yaml"))?);
    // Kyverno 1.17 also applies these policies to kinds that they do not match.
    let all = manifests(options.pods, 10, 100);
    let pods = all.split_inclusive("---\n").filter(|document| document.contains("\nkind: Pod\n"));
    workspace.save("all.yaml", pods.collect::<String>());
    workspace.compile();

    let first = OnceCell::new();
    let prove = |failures: Failures| {
        ensure!(failures.len() == 3 * (options.pods / 10), "it found {} failures", failures.len());
        ensure!(*first.get_or_init(|| failures.clone()) == failures, "its failures are not those of the first run");
        Ok(())
    };
    let check = |_| workspace.command("check plugins policies.yaml all.yaml -o json");
    let ours = seconds(options.runs(5), check, |stdout| prove(our_failures(stdout)?))?;
    let apply = |_| kyverno_command(&workspace, "policies.yaml");
    let theirs = seconds(options.runs(1), apply, |stdout| prove(kyvernos_failures(stdout)))?;

    let table = Table::start(
        "Four ValidatingAdmissionPolicies:",
        &["Pods", "kubehook, seconds", "runs", "Kyverno, seconds", "runs"],
    );
    table.row(&[&grouped(options.pods), &ours, &ours.count(), &theirs, &theirs.count()]);
    Ok(Target::at_least(
        "ValidatingAdmissionPolicies: times the speed of Kyverno",
        theirs.median() / ours.median(),
        5.0,
    ))
}

fn our_failures(stdout: &str) -> Result<Failures> {
    let failure = |finding: &Value| {
        [&finding["rule"], &finding["resource"]["name"], &finding["message"]]
            .map(|text| text.as_str().unwrap_or_default().to_owned())
    };
    Ok(serde_json::from_str::<Vec<Value>>(stdout)?.iter().map(failure).collect())
}

/// Each is `policy NAME -> resource NAMESPACE/Pod/NAME failed:`, and on the next line `1 - NAME MESSAGE`.
fn kyvernos_failures(stdout: &str) -> Failures {
    let failure = |(heading, detail): (&str, &str)| {
        let (_, pod) = heading.strip_suffix(" failed:")?.rsplit_once('/')?;
        let (policy, message) = detail.strip_prefix("1 - ")?.split_once(' ')?;
        Some([policy, pod, message].map(str::to_owned))
    };
    stdout.lines().zip(stdout.lines().skip(1)).filter_map(failure).collect()
}
