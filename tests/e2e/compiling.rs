//! The process that compiles a module: its limits, and what ends it. These tests read `/proc`.
#![cfg(target_os = "linux")]

use std::fs;
use std::path::{Path, PathBuf};

use kubehook_tests::{Host, Workspace, component, eventually, in_repository, revised};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::config_maps;

const RUN: &str = "run plugins --from cluster --log debug";

/// `event-log` with copies of a function beside it that is never run.
///
/// The function has `size` locals and `size` blocks. The compiler keeps a value for each local in each block.
fn with_ballast(size: usize, copies: usize) -> Vec<u8> {
    let locals = "i32 ".repeat(size);
    let blocks = "(block (br_if 0 (local.get 0)))".repeat(size);
    let reads: String = (0..size).map(|local| format!("(drop (local.get {local}))")).collect();
    let ballast = format!("(component (core module (func (param i32) (local {locals}) {blocks} {reads})))");
    // After the eight bytes of its header, a component is a list of sections.
    [component("event-log"), wat::parse_str(ballast).unwrap()[8..].repeat(copies)].concat()
}

/// A module that takes minutes to compile, which is longer than a test waits.
fn slow_module() -> Vec<u8> {
    with_ballast(3000, 500)
}

/// A module of under 1 MiB that takes tens of gigabytes to compile.
fn memory_hungry_module() -> Vec<u8> {
    with_ballast(40_000, 1)
}

/// A host that runs `event-log`, and that the kernel caps at 4 GiB and 200 s of CPU in each process.
fn start(binary: &Path) -> (Workspace, Host) {
    let workspace = Workspace::with("event-log", "{}");
    workspace.save("cluster/a.json", config_maps(&["a"]));
    let mut command = workspace.command_of(Path::new("/bin/sh"), "-c");
    command.arg(format!("ulimit -d 4194304 && ulimit -t 200 && exec \"$0\" {RUN}")).arg(binary);
    let host = Host::spawn(command.env_remove("KUBEHOOK_CACHE_DIR").env("RAYON_NUM_THREADS", "1"));
    host.line(json!({"name": "a"}));
    (workspace, host)
}

fn kubehook() -> PathBuf {
    in_repository("target/release/kubehook")
}

/// The process that compiles a new version of the plugin. It is killed when dropped.
struct Compiler(Pid);

impl Compiler {
    /// Saves `module`, and waits until a process has received it and compiles.
    fn start(workspace: &Workspace, host: &Host, module: Vec<u8>) -> Self {
        workspace.save("plugins/event-log.wasm", module);
        host.logged_times("compiling in process ", 2);
        let log = host.log();
        let pid = log.rsplit("compiling in process ").next().unwrap().lines().next().unwrap();
        let compiler = Self(Pid::from_raw(pid.parse().unwrap()).unwrap());
        eventually("the compiler has threads", || compiler.status("Threads").filter(|threads| threads != "1"));
        compiler
    }

    fn status(&self, field: &str) -> Option<String> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.as_raw_nonzero())).ok()?;
        status.lines().find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(':')?.trim().to_owned()))
    }

    /// An orphan stays a zombie where nothing reaps it.
    fn is_running(&self) -> bool {
        self.status("State").is_some_and(|state| !state.starts_with('Z'))
    }

    #[track_caller]
    fn ends(&self) {
        eventually("the compiler ends", || (!self.is_running()).then_some(()));
    }
}

impl Drop for Compiler {
    fn drop(&mut self) {
        if self.is_running() {
            kill_process(self.0, Signal::KILL).ok();
        }
    }
}

#[track_caller]
fn still_handles_events(workspace: &Workspace, host: &Host) {
    workspace.save("cluster/b.json", config_maps(&["b"]));
    host.line(json!({"name": "b"}));
}

#[test]
fn a_module_that_needs_too_much_memory_is_refused_and_the_old_version_runs_on() {
    let (workspace, host) = start(&kubehook());
    workspace.save("plugins/event-log.wasm", memory_hungry_module());
    host.logged("is stale, since its new version did not load");
    still_handles_events(&workspace, &host);
    host.stop().expect(0, &["compiling it needs more memory than the limit of 2.0 GiB"]);
}

#[test]
fn a_compiler_that_is_killed_fails_only_its_load() {
    let (workspace, host) = start(&kubehook());
    let compiler = Compiler::start(&workspace, &host, slow_module());
    kill_process(compiler.0, Signal::KILL).unwrap();
    host.logged("the process that compiles it failed: signal: 9");
    still_handles_events(&workspace, &host);
    host.stop();
}

#[test]
fn replacing_the_module_ends_its_compilation() {
    let (workspace, host) = start(&kubehook());
    let compiler = Compiler::start(&workspace, &host, slow_module());
    workspace.save("plugins/event-log.wasm", revised("event-log", 1));
    compiler.ends();
    host.logged("`event-log` reloaded");
    assert!(!host.stop().log.contains("did not load"));
}

#[test]
fn removing_the_module_ends_its_compilation() {
    let (workspace, host) = start(&kubehook());
    let compiler = Compiler::start(&workspace, &host, slow_module());
    workspace.remove("plugins/event-log.wasm");
    compiler.ends();
    assert!(!host.stop().log.contains("compiling it"), "a limit ended it");
}

#[test]
fn no_compiler_outlives_a_host_that_is_stopped_or_killed() {
    for (signal, code) in [(Signal::TERM, Some(0)), (Signal::KILL, None)] {
        let (workspace, host) = start(&kubehook());
        let compiler = Compiler::start(&workspace, &host, slow_module());
        host.signal(signal);
        assert_eq!(host.wait().code, code);
        compiler.ends();
    }
}

#[test]
fn a_host_compiles_after_its_binary_was_replaced() {
    // A hard link needs no descriptor that is open for writing, which would make the file busy for a while.
    let folder = tempfile::tempdir_in(in_repository("target")).unwrap();
    let binary = folder.path().join("kubehook");
    fs::hard_link(kubehook(), &binary).unwrap();
    let (workspace, host) = start(&binary);
    fs::remove_file(&binary).unwrap();
    fs::write(&binary, "another program").unwrap();
    workspace.save("plugins/event-log.wasm", revised("event-log", 1));
    host.logged("`event-log` reloaded");
    host.stop();
}
