//! Writes the transcript of an instance's running call, and answers from the script in a replay.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::SystemTime;

use kubehook_cluster::text::shortened;
use parking_lot::Mutex;
use tracing::Level;

use super::answer::Recordable;
use super::script::Script;
use super::step::{AnsweredBy, Step, StoredChange, Topic, Transcript};
use crate::problem::Problem;

const MAX_STEPS: usize = 1000;
/// With more than this in its steps, a transcript takes no further step.
const MAX_STEP_BYTES: usize = 8 << 20;
const MAX_DATES: usize = 64;
const MAX_RANDOM_NUMBERS: usize = 1024;
const MAX_LOG_LINES: usize = 100;
const MAX_LOG_LINE_BYTES: usize = 2 << 10;
const MAX_OUTPUT_BYTES: usize = 64 << 10;

/// Clones write the same transcript. A recorder that is off does nothing.
#[derive(Clone)]
pub struct Recorder(Option<Arc<Mutex<Recording>>>);

#[derive(Default)]
struct Recording {
    /// Counts the calls, since an HTTP request can outlive the one that made it.
    call: u64,
    transcript: Transcript,
    step_bytes: usize,
    script: Option<Box<Script>>,
}

/// A step that has begun.
pub struct OpenStep {
    place: Option<Place>,
    is_replay: bool,
}

struct Place {
    recording: Arc<Mutex<Recording>>,
    call: u64,
    index: usize,
}

impl Recorder {
    pub fn new(is_on: bool) -> Self {
        Self(is_on.then(Arc::default))
    }

    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    /// Gives the next call its answers.
    pub fn set_script(&self, script: Script) {
        self.update(|recording| recording.script = Some(Box::new(script)));
    }

    /// Ends a call, and returns its transcript unless that is empty.
    pub fn finish(&self, output: &[u8]) -> Option<Box<Transcript>> {
        self.update(|recording| {
            recording.call += 1;
            recording.step_bytes = 0;
            recording.script = None;
            let transcript = &mut recording.transcript;
            transcript.is_incomplete |= output.len() > MAX_OUTPUT_BYTES;
            transcript.output.extend_from_slice(&output[..output.len().min(MAX_OUTPUT_BYTES)]);
            (!transcript.is_empty()).then(|| Box::new(std::mem::take(transcript)))
        })?
    }

    pub fn begin(&self, step: impl FnOnce() -> Step) -> OpenStep {
        let Some(shared) = &self.0 else { return OpenStep { place: None, is_replay: false } };
        let step = step();
        let mut recording = shared.lock();
        let is_replay = recording.script.is_some();
        let index = recording.transcript.steps.len();
        if index == MAX_STEPS || recording.step_bytes > MAX_STEP_BYTES {
            recording.transcript.is_incomplete = true;
            return OpenStep { place: None, is_replay };
        }
        recording.transcript.steps.push(step);
        OpenStep { place: Some(Place { recording: Arc::clone(shared), call: recording.call, index }), is_replay }
    }

    pub fn read(&self, question: impl FnOnce() -> String) -> OpenStep {
        self.begin(|| Step::new(Topic::Read, question()))
    }

    pub fn schedule(&self, question: impl FnOnce() -> String) -> OpenStep {
        self.begin(|| Step::new(Topic::Schedule, question()))
    }

    /// Adds a change in the cluster to the write that is running.
    pub fn note_change(&self, change: StoredChange) {
        self.update(|recording| {
            let is_running = |step: &&mut Step| step.topic == Topic::Write && step.answer.is_none();
            recording.transcript.steps.iter_mut().rfind(is_running).map(|step| step.changes.push(change))
        });
    }

    pub fn note_log(&self, level: Level, message: &str) {
        self.update(|recording| {
            let logs = &mut recording.transcript.logs;
            logs.extend((logs.len() < MAX_LOG_LINES).then(|| (level, shortened(message, MAX_LOG_LINE_BYTES))));
        });
    }

    /// The date that the guest reads, when the host's clock shows `now`.
    pub fn date(&self, now: SystemTime) -> SystemTime {
        let read = |recording: &mut Recording| {
            let date = recording.script.as_mut().map_or(now, |script| script.next_date());
            let dates = &mut recording.transcript.dates;
            dates.extend((dates.len() < MAX_DATES).then_some(date));
            date
        };
        self.update(read).unwrap_or(now)
    }

    /// The random number that the guest gets, when the host has drawn `drawn`.
    pub fn random(&self, drawn: u64) -> u64 {
        let read = |recording: &mut Recording| {
            let number = recording.script.as_mut().and_then(|script| script.random.pop_front()).unwrap_or(drawn);
            let numbers = &mut recording.transcript.random;
            numbers.extend((numbers.len() < MAX_RANDOM_NUMBERS).then_some(number));
            number
        };
        self.update(read).unwrap_or(drawn)
    }

    /// Notes that a replay has written this key of its key-value store.
    pub fn note_state_write(&self, key: &str) {
        self.update(|recording| recording.script.as_mut().map(|script| script.written_keys.insert(key.to_owned())));
    }

    /// Whether a replay reads this key from its own key-value store, and not from the script.
    pub fn is_own_key(&self, key: &str) -> bool {
        let is_own = |script: &Script| script.own_keys.contains(key) || script.written_keys.contains(key);
        self.update(|recording| recording.script.as_deref().is_some_and(is_own)).unwrap_or(false)
    }

    /// The recorded `keys`, with a replay's own keys as `stored` has them.
    pub fn with_own_keys(&self, keys: Vec<String>, stored: Vec<String>) -> Vec<String> {
        let recorded = keys.into_iter().filter(|key| !self.is_own_key(key));
        let own = stored.into_iter().filter(|key| self.is_own_key(key));
        recorded.chain(own).collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn update<T>(&self, change: impl FnOnce(&mut Recording) -> T) -> Option<T> {
        self.0.as_ref().map(|recording| change(&mut recording.lock()))
    }
}

impl OpenStep {
    pub fn is_replay(&self) -> bool {
        self.is_replay
    }

    /// Records the step's result, and returns it.
    pub fn end<T: Recordable>(self, result: Result<T, Problem>) -> Result<T, Problem> {
        self.update(|recording, index| {
            let step = &mut recording.transcript.steps[index];
            step.answer = Some(result.as_ref().map(T::to_answer).map_err(Problem::clone));
            recording.step_bytes += step.size();
        });
        result
    }

    /// Ends the step with the script's answer, or else with what `real` gives.
    pub async fn answer<T: Recordable>(self, real: impl Future<Output = Result<T, Problem>>) -> Result<T, Problem> {
        let result = match self.scripted() {
            Scripted::Answer(result) => result,
            Scripted::Missing => real.await,
            Scripted::Unanswered => std::future::pending().await,
        };
        self.end(result)
    }

    /// Like [`answer`](Self::answer), for a function that never waits.
    pub fn answer_now<T: Recordable>(self, real: impl FnOnce() -> Result<T, Problem>) -> Result<T, Problem> {
        let result = match self.scripted() {
            Scripted::Answer(result) => result,
            Scripted::Missing | Scripted::Unanswered => real(),
        };
        self.end(result)
    }

    /// Ends a step that the host refuses. A recorded refusal keeps its text, which names the recorded settings file.
    pub fn refuse<T: Recordable>(self, problem: Problem) -> Result<T, Problem> {
        match self.scripted::<T>() {
            Scripted::Answer(Err(recorded)) if recorded.reason == problem.reason => self.end(Err(recorded)),
            _ => self.end(Err(problem)),
        }
    }

    /// Ends a step that asks the host to do something. A replay asks for nothing, and fails only if the script does.
    pub fn request_now(self, real: impl FnOnce() -> Result<(), Problem>) -> Result<(), Problem> {
        if self.is_replay { self.answer_now(|| Ok(())) } else { self.end(real()) }
    }

    fn scripted<T: Recordable>(&self) -> Scripted<T> {
        if !self.is_replay {
            return Scripted::Missing;
        }
        let take = |recording: &mut Recording, index: usize| {
            let asked = &mut recording.transcript.steps[index];
            let recorded = recording.script.as_mut().and_then(|script| script.take(asked));
            // The reply to another URL or body says little about this request.
            let is_other_request =
                |step: &&Step| step.request().is_some_and(|request| Some(request) != asked.request());
            let is_exact = recorded.is_some_and(|step| !is_other_request(&step));
            asked.answered_by = if is_exact { AnsweredBy::Script } else { AnsweredBy::Fallback };
            let misfit = || Problem::invalid(format!("the recorded answer to `{}` is of another sort", asked.question));
            match recorded.map(|step| step.answer.clone()) {
                None => Scripted::Missing,
                Some(None) => Scripted::Unanswered,
                Some(Some(result)) => {
                    Scripted::Answer(result.and_then(|answer| T::from_answer(answer).ok_or_else(misfit)))
                }
            }
        };
        self.update(take).unwrap_or(Scripted::Missing)
    }

    fn update<T>(&self, change: impl FnOnce(&mut Recording, usize) -> T) -> Option<T> {
        let Place { recording, call, index } = self.place.as_ref()?;
        let mut recording = recording.lock();
        (recording.call == *call).then(|| change(&mut recording, *index))
    }
}

enum Scripted<T> {
    Answer(Result<T, Problem>),
    /// The recorded call ended while it waited for this answer.
    Unanswered,
    Missing,
}
