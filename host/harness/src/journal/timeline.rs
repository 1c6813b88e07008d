//! The steps of a test, the calls that each caused, and what each call did.

use std::collections::VecDeque;
use std::time::Duration;

use kubehook_cluster::text;
use tokio::time::Instant;

const MAX_ENTRIES: usize = 5000;
const MAX_ENTRY_BYTES: usize = 300;
/// How often calls must have come in the same order to count as a loop.
const LOOP_ROUNDS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Step,
    Call,
    Effect,
}

struct Entry {
    at: Duration,
    depth: Depth,
    text: String,
    /// The attempt number, if the entry is a call into the plugin.
    attempt: Option<u32>,
}

pub struct Timeline {
    started: Instant,
    entries: VecDeque<Entry>,
}

impl Timeline {
    pub fn starting_now() -> Self {
        Self { started: Instant::now(), entries: VecDeque::new() }
    }

    pub fn add(&mut self, depth: Depth, text: &str) {
        self.push(depth, text, None);
    }

    pub fn add_call(&mut self, text: &str, attempt: u32) {
        self.push(Depth::Call, text, Some(attempt));
    }

    /// Formats each entry. The time is shown only where it differs from the entry before.
    pub fn lines(&self) -> Vec<String> {
        let mut last_time = None;
        let line = |entry: &Entry| {
            let has_moved = last_time.replace(entry.at.as_millis()) != Some(entry.at.as_millis());
            format!("{:>12}  {}", if has_moved { format_elapsed(entry.at) } else { String::new() }, entry.indented())
        };
        self.entries.iter().map(line).collect()
    }

    /// The last whole round of the calls that keep repeating, with their effects.
    pub fn cycle(&self) -> Option<Vec<String>> {
        let calls: Vec<_> =
            self.entries.iter().enumerate().filter(|(_, entry)| entry.attempt.is_some()).rev().collect();
        let repeats = |period: &usize| {
            (0..period * (LOOP_ROUNDS - 1)).all(|call| calls[call].1.text == calls[call + period].1.text)
        };
        let period = (1..=calls.len() / LOOP_ROUNDS).find(repeats)?;
        Some(self.entries.range(calls[period].0..calls[0].0).map(Entry::indented).collect())
    }

    fn push(&mut self, depth: Depth, text: &str, attempt: Option<u32>) {
        let first_line = text.lines().next().unwrap_or_default();
        let kept = &first_line[..first_line.floor_char_boundary(MAX_ENTRY_BYTES)];
        let text = text::one_line(kept) + if kept.len() < text.len() { "…" } else { "" };
        if self.entries.len() == MAX_ENTRIES {
            self.entries.pop_front();
        }
        self.entries.push_back(Entry { at: self.started.elapsed(), depth, text, attempt });
    }
}

impl Entry {
    fn indented(&self) -> String {
        let attempt = self.attempt.filter(|attempt| *attempt > 1).map(|attempt| format!(", attempt {attempt}"));
        format!("{}{}{}", "  ".repeat(self.depth as usize), self.text, attempt.unwrap_or_default())
    }
}

fn format_elapsed(time: Duration) -> String {
    let seconds = time.as_secs();
    format!("{}:{:02}:{:02}.{:03}", seconds / 3600, seconds / 60 % 60, seconds % 60, time.subsec_millis())
}
