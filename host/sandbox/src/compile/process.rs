//! Starts a compiler process, and measures it until it replies.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};
use tracing::debug;

use super::CompileError;
use super::limits::{ContainerMemory, ProcessUsage};
use super::protocol::{self, CACHE_VARIABLE, ENGINE_VARIABLE, ReplyKind};

/// The time between two measurements.
pub const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Each thread keeps the memory of its largest function, so more threads would make the limit depend on the machine.
const MAX_THREADS: usize = 8;
const THREADS_VARIABLE: &str = "RAYON_NUM_THREADS";
const READ_BYTES: usize = 256 << 10;

/// A process that compiles one module. Dropping it kills the process.
pub struct CompilerProcess<'a> {
    child: Child,
    socket: UnixStream,
    /// The part of the module that the process has not taken yet.
    unsent: &'a [u8],
    reply: Vec<u8>,
    started: Instant,
    system: System,
}

impl<'a> CompilerProcess<'a> {
    /// The process leaves `spare_cores` to the host.
    pub fn spawn(fingerprint: &str, module: &'a [u8], cache: Option<&Path>, spare_cores: usize) -> io::Result<Self> {
        let (mut socket, child_socket) = UnixStream::pair()?;
        socket.set_read_timeout(Some(POLL_INTERVAL))?;
        socket.set_write_timeout(Some(POLL_INTERVAL))?;
        socket.write_all(&protocol::length_prefix(module))?;

        let mut command = Command::new(own_program()?);
        // The process reads no arguments. A program that reaches its `main` refuses this one, and so does nothing.
        command.arg0("kubehook").arg("--internal-compiler").env(ENGINE_VARIABLE, fingerprint);
        if env::var_os(THREADS_VARIABLE).is_none() {
            let cores = thread::available_parallelism().map_or(1, usize::from);
            command.env(THREADS_VARIABLE, cores.saturating_sub(spare_cores).clamp(1, MAX_THREADS).to_string());
        }
        match cache {
            Some(folder) => command.env(CACHE_VARIABLE, folder),
            None => command.env_remove(CACHE_VARIABLE),
        };
        let child = command.stdin(OwnedFd::from(child_socket)).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        debug!("compiling in process {}", child.id());
        Ok(Self { child, socket, unsent: module, reply: Vec::new(), started: Instant::now(), system: System::new() })
    }

    /// Exchanges bytes with the process for about [`POLL_INTERVAL`], and returns the native code once it is complete.
    pub fn poll(&mut self) -> Result<Option<Vec<u8>>, CompileError> {
        let until = Instant::now() + POLL_INTERVAL;
        while Instant::now() < until {
            match if self.unsent.is_empty() { self.receive() } else { self.send() } {
                Ok(0) => return self.finish().map(Some),
                Ok(_) => {}
                Err(error) => match error.kind() {
                    ErrorKind::WouldBlock | ErrorKind::Interrupted => {}
                    ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => return self.finish().map(Some),
                    _ => return Err(CompileError::Process(error.to_string())),
                },
            }
        }
        Ok(None)
    }

    pub fn usage(&mut self) -> ProcessUsage {
        let pid = Pid::from_u32(self.child.id());
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_memory().with_cpu();
        self.system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, wanted);
        let elapsed = self.started.elapsed();
        let Some(process) = self.system.process(pid) else {
            return ProcessUsage { elapsed, ..ProcessUsage::default() };
        };
        // A container without a cgroup namespace has its own cgroup mounted as the root.
        let cgroup = process.cgroup_limits().or_else(|| self.system.cgroup_limits());
        ProcessUsage {
            memory: process.memory(),
            cpu_time: Duration::from_millis(process.accumulated_cpu_time()),
            elapsed,
            // `free_memory` would count the page cache as used.
            container: cgroup.map(|cgroup| ContainerMemory {
                limit: cgroup.total_memory,
                available: cgroup.total_memory.saturating_sub(cgroup.rss),
            }),
        }
    }

    fn send(&mut self) -> io::Result<usize> {
        let sent = self.socket.write(self.unsent)?;
        self.unsent = &self.unsent[sent..];
        Ok(sent)
    }

    fn receive(&mut self) -> io::Result<usize> {
        (&self.socket).take(READ_BYTES as u64).read_to_end(&mut self.reply)
    }

    /// Interprets the reply, once the process has closed its socket.
    fn finish(&mut self) -> Result<Vec<u8>, CompileError> {
        let mut reply = std::mem::take(&mut self.reply);
        let text = |body| String::from_utf8_lossy(body).into_owned();
        match protocol::parse_reply(&reply) {
            Some((ReplyKind::Compiled, code)) => {
                let header = reply.len() - code.len();
                reply.drain(..header);
                Ok(reply)
            }
            Some((ReplyKind::Invalid, reason)) => Err(CompileError::Invalid(text(reason))),
            Some((ReplyKind::Failed, error)) => Err(CompileError::Process(text(error))),
            Some((ReplyKind::OtherEngine, _)) => Err(CompileError::ProgramReplaced),
            None => Err(CompileError::Process(self.describe_crash())),
        }
    }

    /// The process closes its socket only by exiting, so the wait is short.
    fn describe_crash(&mut self) -> String {
        match self.child.wait() {
            Ok(status) if matches!(status.signal(), Some(libc::SIGKILL | libc::SIGABRT)) => {
                format!("{status}\nit may have run out of memory")
            }
            Ok(status) => format!("it ended without a reply, with {status}"),
            Err(_) => "it ended without a reply".to_owned(),
        }
    }
}

impl Drop for CompilerProcess<'_> {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// The running program. On Linux this is the original file, even if it was replaced or removed since.
fn own_program() -> io::Result<PathBuf> {
    let link = Path::new("/proc/self/exe");
    if link.exists() { Ok(link.to_owned()) } else { env::current_exe() }
}
