//! Makes a test of recorded calls, and tries it out on a new instance of the module that runs.
//!
//! A new instance lacks what the live one remembers, and may look that up. Those answers come from the host's caches,
//! and go into the test, which then needs nothing else.

use std::collections::BTreeSet;
use std::time::Duration;

use kubehook_capabilities::Masker;
use kubehook_capabilities::transcript::{Answer, AnsweredBy, Step, Topic, Transcript};
use kubehook_cluster::Resource;
use serde_json::Value;

use super::expectation::Expectation;
use super::test_settings::TestSettings;
use super::test_text::{TestCall, TestText};
use crate::history::{Outcome, PastCall};
use crate::load::{Program, Version};
use crate::replay::{CallStep, Replay, Replayer, ServedKind, StepEncoder};

/// A test whose calls take longer than this in all is printed untried.
const TRIAL_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn test_file(plugin: &str, object: &str, version: &Version, calls: &[PastCall]) -> Result<String, String> {
    let (Some(program), Some(recorder)) = (&version.program, &version.recorder) else {
        return Err("the plugin's calls are not recorded".to_owned());
    };
    let masker = &recorder.masker;
    let settings = TestSettings::of(version, masker).map_err(|why| format!("cannot make a test: {why}"))?;
    let resources = custom_resources(program, calls).await;
    let mut maker = TestMaker { program, masker, settings, resources, calls };

    let recorded: Vec<_> = calls.iter().map(|call| call.outcome.transcript().clone()).collect();
    let untried = maker.steps(&recorded, &Transcript::EMPTY, Detail::Full);
    let (steps, replays) = match tokio::time::timeout(TRIAL_TIMEOUT, maker.complete(&untried)).await {
        Ok(Ok((steps, replays))) => (steps, replays.into_iter().map(Some).collect()),
        _ => (untried, vec![None; calls.len()]),
    };
    let test_call = |((call, step), replay): ((&PastCall, CallStep), Option<Outcome>)| {
        let (expect, note) = maker.expectation(call, replay.as_ref(), *call.module == version.label);
        TestCall { step, expect, note }
    };
    let text = TestText {
        plugin,
        object,
        module: calls.last().map_or("", |call| &call.module),
        date: calls.last().map(|call| call.date),
        calls: calls.iter().zip(steps).zip(replays).map(test_call).collect(),
        kinds: maker.resources.iter().map(ServedKind::of).collect(),
        settings: &maker.settings,
    };
    text.render()
}

#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Full,
    /// One date for each call, and no answer to a write that succeeded.
    Short,
}

struct TestMaker<'a> {
    program: &'a Program,
    masker: &'a Masker,
    settings: TestSettings,
    /// The kinds that the test needs, and that are not built in.
    resources: Vec<Resource>,
    calls: &'a [PastCall],
}

/// One run of all the steps.
struct Trial {
    init: Transcript,
    outcomes: Vec<Outcome>,
}

impl TestMaker<'_> {
    /// The steps with every answer that a new instance needs, in as little detail as gives the same outcomes.
    async fn complete(&mut self, recorded: &[CallStep]) -> Result<(Vec<CallStep>, Vec<Outcome>), String> {
        let Trial { mut init, outcomes } = self.run(recorded).await?;
        let mut answers: Vec<_> = outcomes.iter().map(|outcome| outcome.transcript().clone()).collect();
        for transcript in answers.iter_mut().chain([&mut init]) {
            transcript.steps.retain(is_needed);
            transcript.redact(self.masker);
            let objects = transcript
                .steps
                .iter()
                .flat_map(|step| step.answer.iter().flatten())
                .flat_map(|answer| answer.objects());
            objects.for_each(|object| add_resource(&mut self.resources, object.resource()));
        }
        init.steps.retain(|step| !lists_declared_subscriptions(step));
        let [full, short] = [Detail::Full, Detail::Short].map(|detail| self.steps(&answers, &init, detail));
        let full_outcomes = self.run(&full).await?.outcomes;
        let short_outcomes = self.run(&short).await?.outcomes;
        let expectations = |outcomes: &[Outcome]| -> Vec<_> {
            self.calls.iter().zip(outcomes).map(|(call, outcome)| self.expectation(call, Some(outcome), true)).collect()
        };
        let is_short_enough = expectations(&full_outcomes) == expectations(&short_outcomes);
        Ok(if is_short_enough { (short, short_outcomes) } else { (full, full_outcomes) })
    }

    fn steps(&self, answers: &[Transcript], init: &Transcript, detail: Detail) -> Vec<CallStep> {
        let mut encoder = StepEncoder::new(self.masker);
        let init_answers = encoder.answers(init.steps.iter());
        let dates = if detail == Detail::Full { usize::MAX } else { 1 };
        let step = |(call, answers): (&PastCall, &Transcript)| {
            let has_failed = |question: &str| {
                answers.steps.iter().any(|step| step.question == question && !matches!(step.answer, Some(Ok(_))))
            };
            let is_kept = |step: &&Step| match step.topic {
                Topic::Write if detail == Detail::Full => true,
                Topic::Write | Topic::Schedule => has_failed(&step.question),
                _ => true,
            };
            encoder.encode(call, answers.steps.iter().filter(is_kept), dates)
        };
        let mut steps: Vec<_> = self.calls.iter().zip(answers).map(step).collect();
        if let Some(first) = steps.first_mut() {
            first.init_answers = init_answers;
        }
        steps
    }

    async fn run(&self, steps: &[CallStep]) -> Result<Trial, String> {
        let replayer =
            Replayer::beside(self.program, self.settings.init_arguments()).map_err(|error| error.to_string())?;
        let mut replay = Replay::on(replayer, self.resources.clone(), self.program.context.informers.clock().date());
        let mut outcomes = Vec::new();
        for step in steps {
            outcomes.push(replay.run(step).await?.1);
        }
        Ok(Trial { init: replay.init_transcript().clone(), outcomes })
    }

    /// The expectation for a call, and a note if the test may not pass as it is.
    fn expectation(
        &self,
        call: &PastCall,
        replay: Option<&Outcome>,
        is_same_module: bool,
    ) -> (Expectation, Option<&'static str>) {
        let is_policy = self.program.context.is_policy;
        let mut expect = Expectation::of(call, &call.outcome, is_policy);
        expect.mask(self.masker);
        let Some(replay) = replay else {
            return (expect, Some("This call was not tried out, since that took too long."));
        };
        let mut loosened = expect.clone();
        let mut replayed = Expectation::of(call, replay, is_policy);
        replayed.mask(self.masker);
        let is_alike = loosened.loosen(replayed);
        if !is_same_module && (!is_alike || loosened != expect) {
            return (expect, Some("The plugin has been reloaded since this call, and now does something else."));
        }
        loosened.add_request_bodies(call, replay, self.masker);
        let note =
            "A new instance does something else: the call depended on a masked value, a file or the plugin's memory.";
        (loosened, (!is_alike).then_some(note))
    }
}

/// Whether a test must hold this step's answer. A write or a request with no recorded answer gets the default again.
fn is_needed(step: &Step) -> bool {
    match step.answered_by {
        AnsweredBy::Host => false,
        AnsweredBy::Script => true,
        AnsweredBy::Fallback => step.topic == Topic::Read,
    }
}

/// Whether the answer follows from the manifest and the settings, which the test has too.
fn lists_declared_subscriptions(step: &Step) -> bool {
    let Some(Ok(Answer::Json(Value::Array(subscriptions)))) = &step.answer else { return false };
    step.question == "list the subscriptions" && subscriptions.iter().all(|entry| entry["dynamic"] != true)
}

async fn custom_resources(program: &Program, calls: &[PastCall]) -> Vec<Resource> {
    let mut resources = Vec::new();
    let views = program.context.plugin_state.caches.all();
    views.values().filter(|view| !view.is_dynamic).for_each(|view| add_resource(&mut resources, &view.resource));
    let steps = || calls.iter().flat_map(|call| &call.outcome.transcript().steps);
    let answered = steps().flat_map(|step| step.answer.iter().flatten()).flat_map(|answer| answer.objects());
    for object in calls.iter().filter_map(|call| call.input.object()).chain(answered) {
        add_resource(&mut resources, object.resource());
    }
    let written: BTreeSet<_> =
        steps().filter(|step| step.topic == Topic::Write).filter_map(|step| Some(step.write()?.kind.clone())).collect();
    for kind in written.iter().filter(|kind| Resource::built_in(kind).is_none()) {
        if let Ok(resource) = program.context.informers.resolve(kind).await {
            add_resource(&mut resources, &resource);
        }
    }
    resources
}

fn add_resource(resources: &mut Vec<Resource>, resource: &Resource) {
    if !resources.contains(resource) && Resource::built_in(&resource.kind).is_none() {
        resources.push(resource.clone());
    }
}
