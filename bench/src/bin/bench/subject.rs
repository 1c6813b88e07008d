//! The programs that are compared: kubehook with some plugins, and its peers.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use kubehook_tests::{Probe, Workspace, in_repository, with_revision};

use crate::process::Process;

/// A program that runs on a cluster.
pub struct Subject {
    pub name: String,
    /// How many of its handlers get each event. Each prints a tally of its own.
    pub handlers: usize,
    /// Whether its tallies count denied images as well as events.
    pub checks_images: bool,
    /// A slow one is measured less often.
    pub most_runs: usize,
    /// Its plugins' `limits.concurrency`, if that is set.
    pub concurrency: Option<usize>,
    pub workspace: Workspace,
    program: Program,
    /// More flags for `kubehook run`.
    flags: String,
    /// Its plugins' settings. `ARGUMENT` stands for the argument of [`start`](Self::start).
    settings: &'static str,
}

enum Program {
    /// This build, or the binary at a path.
    Kubehook(Option<PathBuf>),
    /// A path in the repository, and the arguments that go before that of [`Subject::start`].
    Peer(&'static str, Vec<String>),
}

/// The bytes of a plugin from `bench/plugins/rust`.
pub fn rust_plugin(name: &str) -> Result<Vec<u8>> {
    module(&format!("target/wasm32-wasip2/plugin/examples/{name}.wasm"))
}

/// The bytes of a plugin, by its path in the repository.
pub fn module(path: &str) -> Result<Vec<u8>> {
    fs::read(in_repository(path)).with_context(|| format!("cannot read {path}, which `make bench` builds"))
}

impl Subject {
    /// kubehook with one plugin that checks images.
    pub fn kubehook() -> Result<Self> {
        Ok(Self::plugins("kubehook", &rust_plugin("image_check")?, 1))
    }

    /// Like [`kubehook`](Self::kubehook), with another build of the host.
    pub fn baseline(binary: &Path) -> Result<Self> {
        let binary = binary.canonicalize().with_context(|| format!("cannot find the baseline {}", binary.display()))?;
        Ok(Self {
            name: "kubehook, baseline".to_owned(),
            program: Program::Kubehook(Some(binary)),
            ..Self::kubehook()?
        })
    }

    /// kubehook with plugins that read only the name.
    pub fn name_checks(count: usize) -> Result<Self> {
        let name = format!("{count} plugin{}", if count == 1 { "" } else { "s" });
        Ok(Self { checks_images: false, ..Self::plugins(&name, &rust_plugin("name_check")?, count) })
    }

    /// kubehook with copies of a plugin. Each has other bytes, so they share no compiled code.
    pub fn plugins(name: &str, module: &[u8], count: usize) -> Self {
        let subject = Self { handlers: count, ..Self::new(name, Program::Kubehook(None)) };
        for index in 0..count {
            subject.workspace.save(&format!("plugins/{index}.wasm"), with_revision(module, index as u32));
        }
        subject
    }

    pub fn client_go(name: &str, flags: &[&str]) -> Self {
        let arguments = flags.iter().chain(&["-every"]).map(ToString::to_string).collect();
        Self::new(name, Program::Peer("target/bench/client-go", arguments))
    }

    pub fn client_go_json() -> Self {
        Self::client_go("client-go, JSON", &[])
    }

    pub fn client_go_protobuf() -> Self {
        Self::client_go("client-go, protobuf", &["-protobuf"])
    }

    pub fn kube_rs() -> Self {
        Self::new("kube-rs, typed", Program::Peer("target/release/kube-rs-peer", Vec::new()))
    }

    pub fn kopf() -> Self {
        let script = in_repository("bench/kopf/peer.py").display().to_string();
        Self::new("Kopf", Program::Peer(".tools/kopf/bin/python", vec![script]))
    }

    pub fn controller_runtime_operator(name: &str, flags: &[&str]) -> Self {
        let arguments = flags.iter().map(ToString::to_string).collect();
        Self::new(name, Program::Peer("target/bench/controller-runtime", arguments))
    }

    pub fn kopf_operator() -> Self {
        let script = in_repository("bench/operator/kopf/databases.py").display().to_string();
        Self::new("Kopf", Program::Peer(".tools/kopf-operator/bin/python", vec![script]))
    }

    fn new(name: &str, program: Program) -> Self {
        Self {
            name: name.to_owned(),
            handlers: 1,
            checks_images: true,
            most_runs: usize::MAX,
            concurrency: None,
            workspace: Workspace::default(),
            program,
            flags: String::new(),
            settings: "config: {every: ARGUMENT}",
        }
    }

    pub fn at_most(self, runs: usize) -> Self {
        Self { most_runs: runs, ..self }
    }

    pub fn with_flags(self, flags: &str) -> Self {
        Self { flags: format!("{} {flags}", self.flags), ..self }
    }

    pub fn with_settings(self, settings: &'static str) -> Self {
        Self { settings, ..self }
    }

    pub fn with_concurrency(self, concurrency: usize) -> Self {
        Self { concurrency: Some(concurrency), ..self }
    }

    pub fn is_kubehook(&self) -> bool {
        matches!(self.program, Program::Kubehook(_))
    }

    /// Starts it on a cluster. `argument` is the number of events between its tallies, or the URL that it calls.
    pub fn start(&self, kubeconfig: &Path, argument: impl Display) -> Result<Process> {
        let argument = argument.to_string();
        let mut command = match &self.program {
            Program::Kubehook(binary) => {
                let mut settings = self.settings.replace("ARGUMENT", &argument);
                if let Some(concurrency) = self.concurrency {
                    settings += &format!("\nlimits: {{concurrency: {concurrency}}}");
                }
                for index in 0..self.handlers {
                    self.workspace.save(&format!("plugins/{index}.yaml"), &settings);
                }
                let arguments = format!("run plugins --cache-dir cache {} {}", Probe::FLAG, self.flags);
                match binary {
                    Some(binary) => self.workspace.command_of(binary, &arguments),
                    None => self.workspace.command(&arguments),
                }
            }
            Program::Peer(path, arguments) => {
                let mut command = Command::new(in_repository(path));
                command.args(arguments).arg(argument).env_clear().env("HOME", self.workspace.path(""));
                command
            }
        };
        Process::start(&self.name, command.env("KUBECONFIG", kubeconfig))
    }
}
