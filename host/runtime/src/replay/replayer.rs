//! The instances of a replay.

use std::sync::Arc;

use kubehook_capabilities::transcript::{Script, Transcript};
use kubehook_capabilities::{
    CallResult, EventArguments, Failure, Instance, InstanceContext, KeyValueStore, LinkedComponent, Recording,
    ReviewArguments,
};
use kubehook_sandbox::Yields;
use tempfile::TempDir;

use crate::history::{Input, Outcome, Subject};
use crate::load::{LoadError, Program};
use crate::pool::InitArguments;

/// Runs a module under its plugin's name and grants. It reads the plugin's caches, and changes nothing of the plugin's.
pub struct Replayer {
    component: LinkedComponent,
    context: InstanceContext,
    arguments: InitArguments,
    /// The answers for `init`.
    pub init_answers: Transcript,
    /// What the last `init` asked.
    pub init_transcript: Transcript,
    for_events: Option<Instance>,
    for_admission: Option<Instance>,
    _scratch: Option<TempDir>,
}

impl Replayer {
    /// A replayer whose writable folders are empty, temporary ones.
    pub fn beside(program: &Program, arguments: InitArguments) -> Result<Self, LoadError> {
        let folders = program.context.folders();
        if !folders.iter().any(|folder| folder.writable) {
            return Ok(Self::new(program, arguments, None));
        }
        let create = || {
            let scratch = TempDir::with_prefix("kubehook-replay-")?;
            (0..folders.len()).try_for_each(|index| std::fs::create_dir(scratch.path().join(index.to_string())))?;
            Ok::<_, std::io::Error>(scratch)
        };
        let scratch = create().map_err(|error| {
            LoadError(format!(
                "cannot make temporary folders in place of the writable ones: {error}\nset TMPDIR to a writable folder"
            ))
        })?;
        Ok(Self::new(program, arguments, Some(scratch)))
    }

    /// Without `scratch`, the instances write to the granted folders themselves.
    pub(super) fn new(program: &Program, arguments: InitArguments, scratch: Option<TempDir>) -> Self {
        let live = &program.context;
        let context = InstanceContext {
            logger: live.logger.silenced(),
            recording: Recording::Replay { scratch: scratch.as_ref().map(|scratch| scratch.path().into()) },
            state: KeyValueStore::default(),
            plugin_state: Arc::new(live.plugin_state.beside(Arc::clone(&live.plugin_state.caches))),
            ..live.clone()
        };
        Self {
            component: program.component.clone(),
            context,
            arguments,
            init_answers: Transcript::EMPTY,
            init_transcript: Transcript::EMPTY,
            for_events: None,
            for_admission: None,
            _scratch: scratch,
        }
    }

    /// The replay's own key-value store.
    pub fn state(&self) -> &KeyValueStore {
        &self.context.state
    }

    pub fn has_folders(&self) -> bool {
        !self.context.authorizer.own.grants.files.is_empty()
    }

    /// Has the next call start an instance on another configuration.
    pub fn reconfigure(&mut self, arguments: InitArguments) {
        self.arguments = arguments;
        self.for_events = None;
        self.for_admission = None;
    }

    /// Starts the instance for events, which the first call would otherwise do.
    pub async fn start(&mut self) -> Result<(), LoadError> {
        self.for_events = Some(self.new_instance(false).await.map_err(|failure| LoadError::in_init(&failure))?);
        Ok(())
    }

    pub async fn call(&mut self, input: &Input, attempt: u32, script: Script) -> Outcome {
        let is_review = matches!(input, Input::Review(..));
        let folders = InstanceContext { is_for_admission: is_review, ..self.context.clone() }.folders();
        let mut instance = match self.place(is_review).take().filter(|instance| instance.folders() == folders) {
            Some(instance) => instance,
            None => match Box::pin(self.new_instance(is_review)).await {
                Ok(instance) => instance,
                Err(failure) => return Outcome::failed(Failure::Retry(LoadError::in_init(&failure).to_string())),
            },
        };
        instance.set_script(script);
        let CallResult { result, mut effects } = match input {
            Input::Event(subject) => instance.on_event(event_arguments(subject, attempt)).await,
            Input::Finalize(subject) => instance.on_finalize(event_arguments(subject, attempt)).await,
            Input::Review(Subject { subscription, event }, phase, request) => {
                instance.review(ReviewArguments { phase: *phase, subscription, event, request: request.clone() }).await
            }
            Input::Synced => instance.on_synced().await,
            Input::Timer(name) => instance.on_timer(name).await,
            Input::Request(Some(request)) => instance.on_request(request).await,
            Input::Request(None) | Input::Setup => {
                return Outcome::failed(Failure::Permanent("this call cannot be made again".to_owned()));
            }
        };
        if !matches!(result, Err(Failure::Fault(_))) {
            *self.place(is_review) = Some(instance);
        }
        Outcome::of(&result, &mut effects)
    }

    fn place(&mut self, is_for_admission: bool) -> &mut Option<Instance> {
        if is_for_admission { &mut self.for_admission } else { &mut self.for_events }
    }

    async fn new_instance(&mut self, is_for_admission: bool) -> Result<Instance, Failure> {
        let mut context = InstanceContext { is_for_admission, ..self.context.clone() };
        if is_for_admission {
            context.state = KeyValueStore::default();
        }
        let date = context.informers.clock().date();
        let mut instance = Instance::new(&self.component, context, Yields::default()).await?;
        instance.set_script(Script::new(self.init_answers.clone(), date, Arc::default()));
        let returned = instance.init(&self.arguments.config, self.arguments.config_maps.as_deref()).await;
        self.init_transcript = returned.effects.transcript.map(|transcript| *transcript).unwrap_or_default();
        returned.result.map(|()| instance)
    }
}

fn event_arguments(subject: &Subject, attempt: u32) -> EventArguments<'_> {
    EventArguments { subscription: &subject.subscription, event: &subject.event, attempt, dependent: None }
}
