//! A process that is measured from outside, in the same way whatever it is. It needs Linux.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use kubehook_tests::cpu_seconds;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::{NamedTempFile, TempDir};

/// The slowest peer prints nothing until it has listed every Pod.
const LONGEST_SILENCE: Duration = Duration::from_secs(120);

/// It is killed when dropped.
pub struct Process {
    name: String,
    child: Child,
    started: Instant,
    lines: Receiver<String>,
    log: NamedTempFile,
    /// Its `XDG_STATE_HOME`, so that no run finds the checkpoint of another.
    _state: TempDir,
}

/// What a process has taken since it started.
#[derive(Clone, Copy)]
pub struct Usage {
    pub seconds: f64,
    /// User and system time, on all of its threads.
    pub cpu_seconds: f64,
    /// The most that was ever resident.
    pub peak_mib: f64,
}

impl Process {
    pub fn start(name: &str, command: &mut Command) -> Result<Self> {
        let log = NamedTempFile::new()?;
        let state = TempDir::new()?;
        command.env("XDG_STATE_HOME", state.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.reopen()?);
        let started = Instant::now();
        let mut child = command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))?;
        let stdout = BufReader::new(child.stdout.take().context("stdout is not a pipe")?);
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Ok(Self { name: name.to_owned(), child, started, lines, log, _state: state })
    }

    pub fn write_line(&self, line: &str) -> Result<()> {
        Ok(writeln!(self.child.stdin.as_ref().context("stdin is not a pipe")?, "{line}")?)
    }

    /// Waits for the next line of stdout.
    pub fn line(&self) -> Result<String> {
        self.lines.recv_timeout(LONGEST_SILENCE).with_context(|| {
            format!("{} stopped printing before its work was done. Its log:\n{:.8000}", self.name, self.log())
        })
    }

    /// Takes the lines that it has printed, without waiting.
    pub fn take_lines(&self) -> Vec<String> {
        self.lines.try_iter().collect()
    }

    /// Its stderr so far.
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.child), signal)?)
    }

    /// Waits for the next line of stdout, which must be two numbers.
    pub fn pair(&self) -> Result<(u64, u64)> {
        let line = self.line()?;
        let pair = line.split_once(' ').and_then(|(first, second)| first.parse().ok().zip(second.parse().ok()));
        pair.with_context(|| format!("{} printed {line:?}, which is not two numbers", self.name))
    }

    pub fn usage(&self) -> Result<Usage> {
        let (seconds, cpu_seconds) = (self.started.elapsed().as_secs_f64(), cpu_seconds(&self.child)?);
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        let peak_kib: f64 = peak.with_context(|| format!("{} has ended", self.name))?.trim().parse()?;
        Ok(Usage { seconds, cpu_seconds, peak_mib: peak_kib / 1024.0 })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
