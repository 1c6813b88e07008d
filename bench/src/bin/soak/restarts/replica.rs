//! One host process, which reaches the API server through a proxy of its own.

use std::fs::File;
use std::io::Write;
use std::process::Command;
use std::thread::JoinHandle;

use kubehook_tests::{Host, Probe, Proxy, eventually};
use rustix::process::Signal;

use super::journal::Journal;
use super::plan::Stop;
use super::plugins::PLUGINS;

pub struct Replica {
    pub process: usize,
    pub proxy: Proxy,
    /// `None` once the process has been stopped.
    running: Option<(Host, JoinHandle<()>)>,
    log: File,
}

impl Replica {
    /// Starts `command`, which must have [`Probe::FLAG`]. Its log goes to `log` when it ends.
    pub fn start(process: usize, command: &mut Command, proxy: Proxy, journal: &Journal, log: File) -> Self {
        let mut child = Host::piped(command);
        let reader = journal.follow(process, child.stdout.take().unwrap());
        Self { process, proxy, running: Some((Host::collect(child), reader)), log }
    }

    pub fn probe(&self) -> Probe {
        Probe::of(&self.running.as_ref().unwrap().0)
    }

    pub fn holds_lease(&self) -> bool {
        self.probe().status()["lease"]["leader"] == true
    }

    /// A new leader catches up before it subscribes. Each plugin's `on-synced` call shows that it has.
    pub fn wait_until_plugins_run(&self) {
        let probe = self.probe();
        eventually("every plugin runs", || {
            let status = probe.status();
            (0..PLUGINS.len()).all(|index| status["plugins"][index]["calls"].as_u64() > Some(0)).then_some(())
        });
        probe.ready();
    }

    /// Ends the process, and waits until all of its calls are in the journal.
    pub fn stop(mut self, stop: Stop) {
        let (host, reader) = self.running.take().unwrap();
        host.signal(if stop == Stop::Sigkill { Signal::KILL } else { Signal::TERM });
        let ended = host.wait();
        reader.join().unwrap();
        self.log.write_all(ended.log.as_bytes()).unwrap();
        // SIGTERM leaves no exit code if it comes before the host has installed its handler.
        assert!(ended.code.is_none_or(|code| code == 0), "the host exited with {:?}:\n{}", ended.code, ended.log);
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        if let Some((host, _)) = &self.running {
            self.log.write_all(host.log().as_bytes()).ok();
        }
    }
}
