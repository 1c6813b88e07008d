//! `kubehook check` with all four policies, beside Kyverno's command with the Pod Security Standards alone.
//!
//! The input is one YAML file of two-container Pods of about 900 bytes, in 100 namespaces, with a Service and a
//! `ConfigMap` for every ten. Each policy fails a tenth of the Pods. Three steps of kubehook run on one core: storing
//! the objects, listing them into the caches, and sorting the findings.

use std::collections::BTreeMap;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use kubehook_tests::{Workspace, in_repository};
use serde::Deserialize;

use super::timing::seconds;
use crate::Options;
use crate::figures::{Figures, grouped, rounded};
use crate::process::Process;
use crate::report::{Table, Target};

const POLICIES: [(&str, &str); 4] = [
    ("pod-security", "config: {level: baseline}"),
    ("required-labels", "config: {labels: {team: {}}}\nsubscriptions: [{name: pods}]"),
    ("allowed-registries", "config: {registries: [registry.example.com]}"),
    ("dangling-refs", ""),
];

const KYVERNO_POLICY: &str = "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: pod-security
  annotations: {pod-policies.kyverno.io/autogen-controllers: none}
spec:
  rules:
    - name: baseline
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {podSecurity: {level: baseline, version: latest}}
";

pub fn run(options: &Options) -> Result<Vec<Target>> {
    let workspace = Workspace::default();
    POLICIES.iter().for_each(|(name, settings)| workspace.add(name, settings));
    workspace.save("kyverno.yaml", KYVERNO_POLICY);
    workspace.save("all.yaml", manifests(10, 10, 1));
    workspace.run("check plugins -f all.yaml").expect(1, &[]);

    let columns = ["Pods", "four policies, seconds", "runs", "Kyverno with one, seconds", "runs"];
    let table = Table::start("`kubehook check`:", &columns);
    let row = |label: &str, pods: usize, runs: usize, kyverno_runs: usize| {
        let ours = kubehook(&workspace, pods, options.runs(runs))?;
        let label = grouped(pods) + label;
        match if options.alone { 0 } else { kyverno_runs } {
            0 => table.row(&[&label, &ours, &ours.count(), &"not run", &""]),
            runs => {
                let theirs = kyverno(&workspace, pods, options.runs(runs))?;
                table.row(&[&label, &ours, &ours.count(), &theirs, &theirs.count()]);
            }
        }
        anyhow::Ok(ours.median())
    };
    let spread_out = |pods, runs, kyverno_runs| {
        workspace.save("all.yaml", manifests(pods, 10, 100));
        row("", pods, runs, kyverno_runs)
    };
    let pods = options.pods;
    spread_out(pods.div_ceil(100) * 10, 5, 3)?;
    let usual = spread_out(pods, 5, 1)?;
    let tenfold = spread_out(10 * pods, 3, 0)?;
    let [as_table, as_sarif] = [peak_mib(&workspace, "table")?, peak_mib(&workspace, "sarif")?];
    workspace.save("all.yaml", manifests(pods, 1, 1));
    row(", with as many Services and ConfigMaps, in one namespace", pods, 3, 0)?;
    let memory = Table::start(&format!("Its peak memory with {} Pods:", grouped(10 * pods)), &["format", "MiB"]);
    memory.row(&[&"table", &rounded(as_table)]);
    memory.row(&[&"sarif", &rounded(as_sarif)]);
    let mut targets = vec![
        Target::under(format!("A check of {} Pods with four policies", grouped(10 * pods)), tenfold, 7.0, "s"),
        Target::ratio("Its memory with `-o sarif`: times that with the table", as_sarif / as_table, 1.2),
        Target::under(format!("A check of {} Pods with four policies", grouped(pods)), usual, 5.0, "s"),
        Target::ratio("A check of 10 times the Pods: times the time", tenfold / usual, 11.0),
    ];
    if !options.alone {
        targets.push(super::cel::run(options)?);
    }
    Ok(targets)
}

/// The last peak that can be read before the process ends.
fn peak_mib(workspace: &Workspace, format: &str) -> Result<f64> {
    let check = Process::start("check", &mut workspace.command(&format!("check plugins -f all.yaml -o {format}")))?;
    let mut peak = 0.0;
    while let Ok(usage) = check.usage() {
        peak = usage.peak_mib;
        sleep(Duration::from_millis(5));
    }
    ensure!(!check.take_lines().is_empty(), "it printed nothing: {}", check.log());
    Ok(peak)
}

fn kubehook(workspace: &Workspace, pods: usize, runs: usize) -> Result<Figures> {
    #[derive(Deserialize)]
    struct Finding {
        policy: String,
    }
    let each_policy_failed_a_tenth = |stdout: &str| {
        let mut counts = BTreeMap::<String, usize>::new();
        serde_json::from_str::<Vec<Finding>>(stdout)?
            .into_iter()
            .for_each(|finding| *counts.entry(finding.policy).or_default() += 1);
        ensure!(Vec::from_iter(counts.values().copied()) == [pods / 10; 4], "it found {counts:?}");
        Ok(())
    };
    seconds(runs, |_| workspace.command("check plugins -f all.yaml -o json"), each_policy_failed_a_tenth)
}

/// Applies the policies in a file to `all.yaml`.
pub fn kyverno_command(workspace: &Workspace, policies: &str) -> Command {
    let mut command = Command::new(in_repository(".tools/kyverno/bin/kyverno"));
    command.args(["apply", policies, "--resource", "all.yaml"]).current_dir(workspace.path(""));
    command.env_clear().env("HOME", workspace.path(""));
    command
}

fn kyverno(workspace: &Workspace, pods: usize, runs: usize) -> Result<Figures> {
    let failed_a_tenth = |stdout: &str| {
        let summary = stdout.lines().rfind(|line| line.starts_with("pass: ")).unwrap_or_default();
        ensure!(
            summary.starts_with(&format!("pass: {}, fail: {},", pods - pods / 10, pods / 10)),
            "it found {summary:?}"
        );
        Ok(())
    };
    seconds(runs, |_| kyverno_command(workspace, "kyverno.yaml"), failed_a_tenth)
}

/// Of every ten Pods, one breaks each policy.
pub fn manifests(pods: usize, pods_per_app: usize, namespaces: usize) -> String {
    let mut text = String::new();
    for number in 0..pods {
        let (app, namespace) =
            (format!("app-{}", number / pods_per_app), format!("team-{}", number / pods_per_app % namespaces));
        if number % pods_per_app == 0 {
            text += &format!(
                "---
apiVersion: v1
kind: ConfigMap
metadata: {{namespace: {namespace}, name: {app}}}
data: {{colour: blue}}
---
apiVersion: v1
kind: Service
metadata: {{namespace: {namespace}, name: {app}}}
spec:
  selector: {{app: {app}, tier: web}}
  ports: [{{port: 80, targetPort: http}}]
"
            );
        }
        let is_privileged = number % 10 == 0;
        let label = if number % 10 == 1 { "owner" } else { "team" };
        let registry = if number % 10 == 2 { "images.example.org" } else { "registry.example.com" };
        let config_map = if number % 10 == 3 { "missing" } else { &app };
        text += &format!(
            "---
apiVersion: v1
kind: Pod
metadata:
  namespace: {namespace}
  name: pod-{number}
  labels:
    app: {app}
    tier: web
    {label}: payments
spec:
  securityContext:
    runAsNonRoot: true
    seccompProfile:
      type: RuntimeDefault
  containers:
    - name: app
      image: {registry}/shop/app:1.{number}
      ports:
        - name: http
          containerPort: 8080
      env:
        - name: MODE
          value: production
      resources:
        requests:
          cpu: 100m
          memory: 128Mi
      readinessProbe:
        httpGet:
          path: /ready
          port: http
      securityContext:
        privileged: {is_privileged}
      volumeMounts:
        - name: settings
          mountPath: /etc/app
    - name: proxy
      image: registry.example.com/mesh/proxy:2.4
      args: [--port, '15001']
  volumes:
    - name: settings
      configMap:
        name: {config_map}
"
        );
    }
    text
}
