//! The figures of a stage or of a whole run.

use std::collections::{BTreeMap, HashMap};

use super::oracle::{self, Outcome};
use super::plan::Fault;
use super::plugins::PLUGINS;
use super::stage::Recording;

/// A plugin has a backlog if another one is this many versions ahead of it.
const BACKLOG: u64 = 20;
const EXAMPLES_PER_RULE: usize = 3;

#[derive(Default)]
pub struct Report {
    faults: BTreeMap<Fault, usize>,
    kills: usize,
    kills_with_backlog: usize,
    kills_before_first_call: usize,
    writes: usize,
    events: usize,
    calls: usize,
    replays: usize,
    outcome: Outcome,
}

impl Report {
    pub fn of(recording: &Recording) -> Self {
        let Recording { history, timeline, calls, events, faults, killed } = recording;
        // For each process that made a call, the newest change that it gave to each plugin.
        let mut progress = HashMap::<usize, [u64; PLUGINS.len()]>::new();
        for call in calls {
            let newest = &mut progress.entry(call.process).or_default()[call.plugin];
            if call.delivers_change() {
                *newest = call.version.max(*newest);
            }
        }
        let has_backlog = |newest: &&[u64; _]| newest.iter().max().unwrap() - newest.iter().min().unwrap() >= BACKLOG;
        Self {
            faults: faults.clone(),
            kills: killed.len(),
            kills_with_backlog: killed.iter().filter_map(|process| progress.get(process)).filter(has_backlog).count(),
            kills_before_first_call: killed.iter().filter(|process| !progress.contains_key(process)).count(),
            writes: history.writes(),
            events: *events,
            calls: calls.len(),
            replays: calls.iter().filter(|call| call.is_initial).count(),
            outcome: oracle::check(history, timeline, calls),
        }
    }

    pub fn add(&mut self, other: Self) {
        for (fault, count) in other.faults {
            *self.faults.entry(fault).or_default() += count;
        }
        self.kills += other.kills;
        self.kills_with_backlog += other.kills_with_backlog;
        self.kills_before_first_call += other.kills_before_first_call;
        self.writes += other.writes;
        self.events += other.events;
        self.calls += other.calls;
        self.replays += other.replays;
        self.outcome.add(other.outcome);
    }

    pub fn is_clean(&self) -> bool {
        self.outcome.violations.is_empty()
    }

    pub fn print_violations(&self) {
        for (rule, violations) in &self.outcome.violations {
            violations.iter().take(EXAMPLES_PER_RULE).for_each(|evidence| println!("{rule:?}: {evidence}"));
        }
    }

    pub fn print_figures(&self) {
        let outcome = &self.outcome;
        println!("  faults: {:?}", self.faults);
        println!(
            "  {} kills: {} with a backlog, {} before the first call",
            self.kills, self.kills_with_backlog, self.kills_before_first_call
        );
        println!(
            "  {} events from {} writes, in {} calls of which {} were initial adds",
            self.events, self.writes, self.calls, self.replays
        );
        println!("  {} final states and {} deletes arrived", outcome.final_states, outcome.deletes);
        println!(
            "  {} calls were repeated after a SIGKILL, the oldest from {:.2} s before it; {} after a lost connection",
            outcome.repeats_after_kill,
            outcome.oldest_repeat.as_secs_f64(),
            outcome.repeats_after_cut_off
        );
        println!("  {} repeats and retries had their first id", outcome.equal_ids);
        println!("  {} deletes were lost in the window", outcome.deletes_in_window);
        println!(
            "  objects that came and went unseen: {} in compacted history, {} past the queue limit",
            outcome.unseen_in_gap, outcome.unseen_past_limit
        );
        let counts: BTreeMap<_, _> = outcome.violations.iter().map(|(rule, all)| (rule, all.len())).collect();
        println!("  {} violations {counts:?}", counts.values().sum::<usize>());
    }
}
