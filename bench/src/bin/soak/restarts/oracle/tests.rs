//! Each rule of the oracle, on a short made-up run. A write with version N happens N seconds into the run.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use kubehook_tests::EtcdWrite;

use super::Violation::*;
use super::*;
use crate::restarts::timeline::{Compaction, Ending};
use crate::restarts::writer::DeleteRequests;

/// The first process ends at this time, and the second starts.
const RESTART: u64 = 20;

fn at(seconds: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(seconds)
}

struct Run {
    history: History,
    timeline: Timeline,
}

impl Run {
    /// `writes` is like `a1 a2 -a3`: the object `a` is created, updated and deleted.
    fn new(writes: &str, ending: Ending) -> Self {
        let mut delete_requests = DeleteRequests::new();
        let mut all = Vec::<EtcdWrite>::new();
        for word in writes.split(' ') {
            let (name, version) = word.trim_start_matches('-').split_at(1);
            let revision = version.parse().unwrap();
            let bytes = (!word.starts_with('-')).then_some(1);
            if bytes.is_none() {
                delete_requests.insert(all.iter().rfind(|write| write.name == name).unwrap().revision, at(revision));
            }
            all.push(EtcdWrite { name: name.to_owned(), revision, bytes, reported: at(revision) });
        }
        let mut timeline = Timeline::new(Duration::from_secs(2));
        let first = timeline.start_process(at(0));
        timeline.end_term(first, at(RESTART), ending);
        timeline.start_process(at(RESTART));
        Self { history: History::new(all, &delete_requests), timeline }
    }

    fn compacted_at(mut self, version: u64) -> Self {
        self.timeline.compactions.push(Compaction { began: at(version), oldest_version: version });
        self
    }

    /// Each call is `SECONDS ACTION NAME VERSION OLD_VERSION FLAGS ID`, and every plugin gets it.
    fn outcome(&self, calls: &[&str]) -> Outcome {
        let mut all = Vec::new();
        for (seconds, rest) in calls.iter().map(|call| call.split_once(' ').unwrap()) {
            let process = usize::from(seconds.parse::<u64>().unwrap() > RESTART);
            let call = |plugin| Call::parse(process, &format!("{plugin} {seconds}000000 {rest}")).unwrap();
            all.extend((0..PLUGINS.len()).map(call));
        }
        check(&self.history, &self.timeline, &all)
    }

    fn violations(&self, calls: &[&str]) -> Vec<Violation> {
        self.outcome(calls).violations.into_keys().collect()
    }
}

#[test]
fn a_change_while_the_host_was_down_must_come_as_more_than_a_replay() {
    let run = Run::new("a1 a21", Ending::Killed);
    let calls = ["1 add a 1 0 - p", "22 add a 21 0 initial q", "22 update a 21 1 - r"];
    assert_eq!(run.violations(&calls), []);
    assert_eq!(run.violations(&calls[..2]), [LostFinalState]);
    assert_eq!(run.violations(&calls[1..]), [IllFormed]);
}

#[test]
fn an_object_that_came_and_went_may_be_missed_only_in_compacted_history() {
    let run = Run::new("a1 b21 -b22 a25 c27 -c28", Ending::Killed);
    let calls = ["1 add a 1 0 - p", "25 update a 25 1 - q", "27 add c 27 0 - r", "28 delete c 28 0 - s"];
    assert_eq!(run.violations(&calls), [LostObject]);

    let run = run.compacted_at(23);
    assert_eq!(run.violations(&calls), []);
    assert_eq!(run.outcome(&calls).unseen_in_gap, PLUGINS.len());
    assert_eq!(run.violations(&calls[..2]), [LostObject]);
}

#[test]
fn a_delete_may_be_lost_only_after_an_unsaved_add_and_a_crash_and_a_compaction() {
    let writes = "a1 b10 -b22 a25";
    let [unsaved, saved] = ["19 add b 10 0 - q", "17 add b 10 0 - q"];
    let calls = |add| ["1 add a 1 0 - p", add, "25 update a 25 1 - r"];
    let in_window = Run::new(writes, Ending::Killed).compacted_at(23);
    assert_eq!(in_window.violations(&calls(unsaved)), []);
    assert_eq!(in_window.outcome(&calls(unsaved)).deletes_in_window, PLUGINS.len());

    assert_eq!(in_window.violations(&calls(saved)), [LostDelete]);
    assert_eq!(Run::new(writes, Ending::Killed).violations(&calls(unsaved)), [LostDelete]);
    assert_eq!(Run::new(writes, Ending::Stopped).compacted_at(23).violations(&calls(unsaved)), [LostDelete]);
}

#[test]
fn an_add_that_was_in_the_saved_queue_is_outside_the_window() {
    let run = Run::new("b1 a2 -b22 a25", Ending::Killed).compacted_at(23);
    assert_eq!(run.violations(&["2 add a 2 0 - p", "19 add b 1 0 - q", "25 update a 25 2 - r"]), [LostDelete]);
}

#[test]
fn a_delete_must_not_come_before_it_was_requested_or_with_another_reason() {
    let run = Run::new("a1 -a25", Ending::Killed);
    assert_eq!(run.violations(&["1 add a 1 0 - p", "26 delete a 1 0 inferred q"]), []);
    assert_eq!(run.violations(&["1 add a 1 0 - p", "24 delete a 1 0 inferred q"]), [DeleteOfLiveObject]);
    assert_eq!(run.violations(&["1 add a 1 0 - p", "26 delete a 25 0 other-reason q"]), [WrongReason]);
}

#[test]
fn only_a_call_from_just_before_a_crash_may_repeat() {
    let calls = |first| ["1 add a 1 0 - p", first, "21 update a 2 1 - q"];
    let killed = Run::new("a1 a2", Ending::Killed);
    assert_eq!(killed.violations(&calls("19 update a 2 1 - q")), []);
    assert_eq!(killed.outcome(&calls("19 update a 2 1 - q")).oldest_repeat, Duration::from_secs(1));
    assert_eq!(killed.violations(&calls("17 update a 2 1 - q")), [Repeated]);
    assert_eq!(killed.violations(&calls("21 update a 2 1 - q")), [Repeated]);
    for ending in [Ending::Stopped, Ending::Suspended] {
        assert_eq!(Run::new("a1 a2", ending).violations(&calls("19 update a 2 1 - q")), [Repeated]);
    }
}

#[test]
fn a_replay_must_not_go_back_and_a_recreated_name_needs_its_delete_first() {
    let calls = ["1 add a 1 0 - p", "2 update a 2 1 - q", "21 add a 1 0 initial p"];
    assert_eq!(Run::new("a1 a2", Ending::Killed).violations(&calls), [OutOfOrder]);
    let calls = ["1 add a 1 0 - p", "23 add a 22 0 - q", "23 delete a 21 0 - r"];
    assert_eq!(Run::new("a1 -a21 a22", Ending::Killed).violations(&calls), [OutOfOrder]);
}

#[test]
fn an_update_starts_from_the_last_delivered_version_and_says_if_it_skips_one() {
    let run = Run::new("a1 a21 a22", Ending::Killed);
    assert_eq!(run.violations(&["1 add a 1 0 - p", "23 update a 22 1 merged q"]), []);
    assert_eq!(run.violations(&["1 add a 1 0 - p", "23 update a 22 1 - q"]), [LostChange]);
    assert_eq!(run.violations(&["1 add a 1 0 - p", "23 update a 22 21 - q"]), [IllFormed]);
    assert_eq!(run.violations(&["1 add a 1 0 - p", "23 update a 23 1 - q"]), [LostFinalState, UnknownVersion]);
}

#[test]
fn a_plain_repeat_keeps_its_id_and_different_changes_have_different_ids() {
    let run = Run::new("a1 b2", Ending::Killed);
    let calls = |repeat| ["1 add a 1 0 - p", "19 add b 2 0 - q", repeat];
    assert_eq!(run.violations(&calls("21 add b 2 0 - q")), []);
    assert_eq!(run.violations(&calls("21 add b 2 0 merged r")), []);
    assert_eq!(run.violations(&calls("21 add b 2 0 - r")), [ChangedId]);
    assert_eq!(run.violations(&calls("21 add b 2 0 merged p")), [SharedId]);
}
