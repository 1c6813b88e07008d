//! One run of the load generator in `bench/admission/load`, which fails on any wrong answer.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use kubehook_tests::in_repository;
use serde::Deserialize;

use super::PREFIXES;
use super::webhook::Webhook;
use crate::process::Process;

/// The namespace of the generator's Pods.
pub const NAMESPACE: &str = "shop";
const DURATION: &str = "3s";

/// What the generator prints after a run.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    reviews: f64,
    seconds: f64,
    p50_millis: f64,
    p99_millis: f64,
}

pub struct Run {
    report: Report,
    server_cpu_seconds: f64,
}

impl Run {
    pub fn measure(webhook: &Webhook, connections: usize) -> Result<Self> {
        let run = Self::observe(webhook, connections);
        run.with_context(|| format!("{} failed. Its log:\n{:.8000}", webhook.name, webhook.process.log()))
    }

    fn observe(webhook: &Webhook, connections: usize) -> Result<Self> {
        let mut command = Command::new(in_repository("target/bench/admission/load"));
        command.env_clear().arg(&webhook.url).arg(webhook.ca_file());
        command.arg(connections.to_string()).arg(DURATION).args(PREFIXES);
        let generator = Process::start("the load generator", &mut command)?;
        ensure!(generator.line()? == "ready", "the load generator did not print `ready`");
        let before = webhook.process.usage()?;
        generator.write_line("start")?;
        let report = serde_json::from_str(&generator.line()?)?;
        Ok(Self { report, server_cpu_seconds: webhook.process.usage()?.cpu_seconds - before.cpu_seconds })
    }

    /// The server's CPU time for each review.
    pub fn cpu_micros(&self) -> f64 {
        self.server_cpu_seconds * 1e6 / self.report.reviews
    }

    pub fn per_second(&self) -> f64 {
        self.report.reviews / self.report.seconds
    }

    pub fn p50_millis(&self) -> f64 {
        self.report.p50_millis
    }

    pub fn p99_millis(&self) -> f64 {
        self.report.p99_millis
    }
}
