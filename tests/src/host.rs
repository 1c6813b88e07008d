//! A `kubehook` process, and what it has printed.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Instant;

use parking_lot::{Condvar, Mutex};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::{DEADLINE, eventually};

#[derive(Default)]
struct Printed {
    stdout: Vec<String>,
    /// Each line of stdout as JSON, or null.
    lines: Vec<Value>,
    log: String,
    closed: usize,
}

/// It is killed when dropped.
pub struct Host {
    child: Child,
    printed: Arc<(Mutex<Printed>, Condvar)>,
    readers: Vec<JoinHandle<()>>,
}

/// A process that has ended.
#[derive(Debug)]
pub struct Ended {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    /// All of stdout.
    pub stdout: String,
    /// Each line of stdout as JSON, or null.
    pub lines: Vec<Value>,
    /// All of stderr.
    pub log: String,
}

impl Ended {
    /// Checks the exit code, and that the log has each of `messages`.
    #[track_caller]
    pub fn expect(self, code: i32, messages: &[&str]) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.log);
        for message in messages {
            assert!(self.log.contains(message), "{message:?} is not in:\n{:.8000}", self.log);
        }
        self
    }
}

impl Host {
    /// Starts `command`, and collects its output.
    pub fn spawn(command: &mut Command) -> Self {
        Self::collect(Self::piped(command))
    }

    /// Starts `command` with a pipe for each of its three streams, and reads none yet.
    pub fn piped(command: &mut Command) -> Child {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// Collects the output of whichever pipes `child` still has.
    pub fn collect(child: Child) -> Self {
        let mut host = Self { child, printed: Arc::default(), readers: Vec::new() };
        if let Some(stdout) = host.child.stdout.take() {
            host.read_stdout(stdout);
        }
        if let Some(stderr) = host.child.stderr.take() {
            host.read_stderr(stderr);
        }
        host
    }

    /// Starts to collect a stdout that was held back.
    pub fn read_stdout(&mut self, stdout: impl Read + Send + 'static) {
        self.read(stdout, |printed, line| {
            printed.lines.push(serde_json::from_str(&line).unwrap_or_default());
            printed.stdout.push(line);
        });
    }

    /// Starts to collect a stderr that was held back.
    pub fn read_stderr(&mut self, stderr: impl Read + Send + 'static) {
        self.read(stderr, |printed, line| printed.log += &(line + "\n"));
    }

    fn read(&mut self, pipe: impl Read + Send + 'static, keep: fn(&mut Printed, String)) {
        let printed = Arc::clone(&self.printed);
        self.readers.push(thread::spawn(move || {
            for line in BufReader::new(pipe).lines() {
                keep(&mut printed.0.lock(), line.unwrap());
                printed.1.notify_all();
            }
            printed.0.lock().closed += 1;
            printed.1.notify_all();
        }));
    }

    #[track_caller]
    fn until<T>(&self, what: &str, mut probe: impl FnMut(&Printed) -> Option<T>) -> T {
        let (deadline, mut printed) = (Instant::now() + DEADLINE, self.printed.0.lock());
        loop {
            if let Some(answer) = probe(&printed) {
                return answer;
            }
            if printed.closed == self.readers.len() || self.printed.1.wait_until(&mut printed, deadline).timed_out() {
                let stdout = printed.stdout[printed.stdout.len().saturating_sub(40)..].join("\n");
                let log = &printed.log[printed.log.floor_char_boundary(printed.log.len().saturating_sub(6000))..];
                panic!("the host never printed {what}\n--- stdout\n{stdout:.12000}\n--- log\n{log}");
            }
        }
    }

    /// Waits for the first line of stdout that has all the fields of `wanted`.
    #[track_caller]
    pub fn line(&self, wanted: Value) -> Value {
        self.lines_like(wanted, 1).remove(0)
    }

    /// Waits for `count` lines of stdout that have all the fields of `wanted`.
    #[track_caller]
    pub fn lines_like(&self, wanted: Value, count: usize) -> Vec<Value> {
        let fits = |line: &&Value| wanted.as_object().unwrap().iter().all(|(key, value)| line[key] == *value);
        let (mut found, mut read) = (Vec::new(), 0);
        self.until(&format!("{count} of {wanted}"), |printed| {
            found.extend(printed.lines[read..].iter().filter(fits).cloned());
            read = printed.lines.len();
            (found.len() >= count).then_some(())
        });
        found.truncate(count);
        found
    }

    /// Waits until the log has `message`.
    #[track_caller]
    pub fn logged(&self, message: &str) {
        self.logged_times(message, 1);
    }

    /// Waits until the log has `message` at least `count` times.
    #[track_caller]
    pub fn logged_times(&self, message: &str, count: usize) {
        self.until(&format!("{message:?} {count} times"), |printed| {
            (printed.log.matches(message).count() >= count).then_some(())
        });
    }

    /// The lines of stdout so far.
    pub fn lines(&self) -> Vec<Value> {
        self.printed.0.lock().lines.clone()
    }

    /// All of stdout so far.
    pub fn stdout(&self) -> String {
        self.printed.0.lock().stdout.join("\n")
    }

    /// The log so far.
    pub fn log(&self) -> String {
        self.printed.0.lock().log.clone()
    }

    /// Takes the lines of stdout so far, so that a long run does not keep them all.
    pub fn take_lines(&self) -> Vec<Value> {
        let mut printed = self.printed.0.lock();
        printed.stdout.clear();
        std::mem::take(&mut printed.lines)
    }

    /// Its anonymous resident memory in MiB: pages of the binary come and go as the kernel sees fit. It needs Linux.
    pub fn memory(&self) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let kibibytes = status
            .lines()
            .find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB")?.trim().parse::<f64>().ok());
        kibibytes.unwrap() / 1024.0
    }

    /// The CPU time that it has used so far.
    pub fn cpu_seconds(&self) -> f64 {
        crate::cpu_seconds(&self.child).unwrap()
    }

    /// Sends the process a signal.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Sends SIGTERM, and checks that the host exits with 0.
    #[track_caller]
    pub fn stop(self) -> Ended {
        self.signal(Signal::TERM);
        self.wait().expect(0, &[])
    }

    /// Waits for the process to end by itself.
    #[track_caller]
    pub fn wait(mut self) -> Ended {
        eventually("the host exits", || self.child.try_wait().unwrap());
        self.wait_patiently()
    }

    /// The same with no deadline, for compilers: they may take minutes on a busy machine.
    pub fn wait_patiently(mut self) -> Ended {
        let status = self.child.wait().unwrap();
        self.readers.drain(..).for_each(|reader| reader.join().unwrap());
        let Printed { stdout, lines, log, .. } = std::mem::take(&mut *self.printed.0.lock());
        Ended { code: status.code(), stdout: stdout.join("\n"), lines, log }
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
