//! Runs of subjects on the server in `bench/replay`.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use kubehook_tests::in_repository;

use crate::process::{Process, Usage};
use crate::status::wait_until_saved;
use crate::subject::Subject;

/// After the list, each Pod is updated this often.
pub const ROUNDS: usize = 3;

/// Starts a replay server, which writes `kubeconfig`. With `upstream`, that real API server has all but the Pods.
pub fn start_server(pods: usize, kubeconfig: &Path, upstream: Option<&Path>) -> Result<Process> {
    let mut command = Command::new(in_repository("target/bench/replay"));
    Process::start("the replay server", command.arg(pods.to_string()).arg(kubeconfig).args(upstream))
}

/// A subject, and a replay server of its own.
pub struct Replay<'a> {
    pub client: Process,
    pub server: Process,
    subject: &'a Subject,
    /// The server's count of events and of denied images.
    tally: (u64, u64),
}

impl<'a> Replay<'a> {
    /// Starts the server, and then the subject.
    pub fn start(subject: &'a Subject, pods: usize) -> Result<Self> {
        let kubeconfig = subject.workspace.path("kubeconfig");
        let server = start_server(pods, &kubeconfig, None)?;
        let tally = server.pair()?;
        Ok(Self { client: subject.start(&kubeconfig, pods.div_ceil(10))?, server, subject, tally })
    }

    /// Gives the server a command, and waits as [`Self::catch_up`] does.
    pub fn play(&mut self, command: &str) -> Result<Usage> {
        self.server.write_line(command)?;
        self.tally = self.server.pair()?;
        self.catch_up()
    }

    /// Waits until each handler has proved that it has had every event so far.
    pub fn catch_up(&self) -> Result<Usage> {
        let ((events, denied), Subject { name, .. }) = (self.tally, self.subject);
        let proof = if self.subject.checks_images { format!("{events} {denied}") } else { events.to_string() };
        let mut behind = self.subject.handlers;
        while behind > 0 {
            let line = self.client.line()?;
            let is_earlier =
                line.split(' ').next().and_then(|count| count.parse().ok()).is_some_and(|n: u64| n < events);
            ensure!(is_earlier || line == proof, "{name} printed the tally {line:?}, and {proof:?} is right");
            behind -= usize::from(!is_earlier);
        }
        self.client.usage()
    }

    /// Waits until kubehook has saved its checkpoint, so that the usage includes that work.
    pub fn settle(&self) -> Result<Usage> {
        if self.subject.is_kubehook() {
            wait_until_saved(&self.client)?;
        }
        self.client.usage()
    }
}

/// What the standard stream took: a list, and then [`ROUNDS`] updates of every Pod.
pub struct Stream {
    pods: usize,
    listed: Usage,
    /// The time ends with the last event. The CPU and the memory include the save that follows it.
    pub ended: Usage,
}

impl Stream {
    pub fn measure(subject: &Subject, pods: usize) -> Result<Self> {
        Self::play(&mut Replay::start(subject, pods)?, pods)
    }

    /// A round starts when the last has been handled. So no Pod has two changes waiting, which a subject might merge.
    pub fn play(replay: &mut Replay, pods: usize) -> Result<Self> {
        let listed = replay.catch_up()?;
        let mut ended = listed;
        for _ in 0..ROUNDS {
            ended = replay.play(&format!("update {pods}"))?;
        }
        Ok(Self { pods, listed, ended: Usage { seconds: ended.seconds, ..replay.settle()? } })
    }

    /// With start-up and the list.
    pub fn micros_per_event(&self) -> f64 {
        self.ended.cpu_seconds * 1e6 / ((1 + ROUNDS) * self.pods) as f64
    }

    pub fn micros_per_update(&self) -> f64 {
        (self.ended.cpu_seconds - self.listed.cpu_seconds) * 1e6 / (ROUNDS * self.pods) as f64
    }

    pub fn peak_mib(&self) -> f64 {
        self.ended.peak_mib
    }
}

/// What a subject takes from its start until it has handled a cluster of one Pod.
pub fn start_up(subject: &Subject) -> Result<Usage> {
    Replay::start(subject, 1)?.catch_up()
}

/// Measures the subjects in turn, `runs` times over, so that a drift in the machine's speed falls on all alike.
/// Each is started once before that, which fills the compile cache and the page cache.
pub fn interleave<T>(
    subjects: &[Subject],
    runs: usize,
    measure: impl Fn(&Subject) -> Result<T>,
) -> Result<Vec<Vec<T>>> {
    subjects.iter().try_for_each(|subject| start_up(subject).map(drop))?;
    let mut results = Vec::from_iter(subjects.iter().map(|_| Vec::new()));
    for run in 1..=runs {
        for (subject, results) in subjects.iter().zip(&mut results).filter(|(subject, _)| run <= subject.most_runs) {
            eprintln!("  {}, run {run}", subject.name);
            results.push(measure(subject)?);
        }
    }
    Ok(results)
}
