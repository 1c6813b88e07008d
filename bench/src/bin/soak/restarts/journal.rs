//! Collects the calls of all the host processes of one stage while they run.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;

use super::call::Call;
use super::plugins::PLUGINS;

#[derive(Clone, Default)]
pub struct Journal(Arc<Mutex<Entries>>);

#[derive(Default)]
struct Entries {
    calls: Vec<Call>,
    /// For each plugin, the versions that it got as changes.
    delivered: [HashSet<u64>; PLUGINS.len()],
    /// The highest of those versions.
    newest: u64,
}

impl Journal {
    /// Reads a process's stdout to its end. A last line that a kill has cut short is dropped.
    pub fn follow(&self, process: usize, stdout: impl Read + Send + 'static) -> JoinHandle<()> {
        let journal = self.clone();
        thread::spawn(move || {
            let mut stdout = BufReader::new(stdout);
            let mut line = String::new();
            while stdout.read_line(&mut line).is_ok() && line.pop() == Some('\n') {
                journal.record(Call::parse(process, &line).unwrap_or_else(|| panic!("{line:?} is not a call")));
                line.clear();
            }
        })
    }

    fn record(&self, call: Call) {
        let mut entries = self.0.lock();
        if call.delivers_change() {
            entries.delivered[call.plugin].insert(call.version);
            entries.newest = entries.newest.max(call.version);
        }
        entries.calls.push(call);
    }

    pub fn calls(&self) -> usize {
        self.0.lock().calls.len()
    }

    /// Each write counts once for each plugin that got it as a change.
    pub fn events(&self) -> usize {
        self.0.lock().delivered.iter().map(HashSet::len).sum()
    }

    /// The highest version that any plugin got as a change.
    pub fn newest(&self) -> u64 {
        self.0.lock().newest
    }

    pub fn has_reached_every_plugin(&self, version: u64) -> bool {
        self.0.lock().delivered.iter().all(|versions| versions.contains(&version))
    }

    /// Takes the calls, in the order in which they were made.
    pub fn take_calls(&self) -> Vec<Call> {
        let mut calls = std::mem::take(&mut self.0.lock().calls);
        calls.sort_by_key(|call| call.time);
        calls
    }
}
