//! What the soak did to each host process, and which calls the host must therefore have saved.
//!
//! Nothing here comes from the host's own account of its checkpoint.

use std::time::{Duration, SystemTime};

/// A stretch of a process's life. The next begins when the process can reach the API server again after an outage.
pub struct Term {
    began: SystemTime,
    /// From this time on, the process had no reason not to save.
    recovered: SystemTime,
    end: Option<(SystemTime, Ending)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The process got SIGTERM, and had to save everything.
    Stopped,
    /// The process got SIGKILL.
    Killed,
    /// The process was cut off from its store, and another replica could take over.
    Replaced,
    /// The process was cut off from its store, and had no rival, so it had to keep its progress.
    Suspended,
}

/// Whether a call may be made again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    Saved,
    /// The process was killed this long after the call.
    BeforeKill(Duration),
    /// The process could not reach its store soon enough after the call.
    CutOff,
}

/// A restart of the API server on a compacted etcd.
pub struct Compaction {
    pub began: SystemTime,
    /// A watch can start from this version or a later one.
    pub oldest_version: u64,
}

pub struct Timeline {
    /// How long a host may take to save a call.
    pub allowance: Duration,
    pub compactions: Vec<Compaction>,
    /// The terms of each process, by its number.
    processes: Vec<Vec<Term>>,
}

impl Timeline {
    pub fn new(allowance: Duration) -> Self {
        Self { allowance, compactions: Vec::new(), processes: Vec::new() }
    }

    /// Returns the number of the new process.
    pub fn start_process(&mut self, now: SystemTime) -> usize {
        self.processes.push(vec![Term { began: now, recovered: now, end: None }]);
        self.processes.len() - 1
    }

    pub fn end_term(&mut self, process: usize, now: SystemTime, ending: Ending) {
        self.processes[process].last_mut().unwrap().end = Some((now, ending));
    }

    pub fn begin_term(&mut self, process: usize, began: SystemTime, recovered: SystemTime) {
        self.processes[process].push(Term { began, recovered, end: None });
    }

    /// The index of the term that `process` was in at `time`.
    pub fn term_at(&self, process: usize, time: SystemTime) -> usize {
        self.processes[process].iter().rposition(|term| term.began <= time).unwrap_or(0)
    }

    /// How the term at `time` ended, and when.
    pub fn end_of_term(&self, process: usize, time: SystemTime) -> Option<(SystemTime, Ending)> {
        self.processes[process][self.term_at(process, time)].end
    }

    /// The durability of a call that `process` made at `time`.
    pub fn durability(&self, process: usize, time: SystemTime) -> Durability {
        for term in &self.processes[process][self.term_at(process, time)..] {
            let Some((end, ending)) = term.end else { break };
            let time_to_save = end.duration_since(time.max(term.recovered)).unwrap_or_default();
            match ending {
                _ if time_to_save >= self.allowance => break,
                Ending::Stopped => break,
                Ending::Killed if time >= term.recovered => return Durability::BeforeKill(time_to_save),
                Ending::Killed | Ending::Replaced => return Durability::CutOff,
                Ending::Suspended => {}
            }
        }
        Durability::Saved
    }
}
