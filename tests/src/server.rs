//! A server process that cannot outlive the tests.

use std::fs::File;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// Kills the server when its own stdin closes, which happens however the tests end.
const LEASH: &str = r#""$@" & read -r _; kill -KILL %1; wait"#;

pub struct Server(Child);

impl Server {
    /// Runs `program` in `folder`, and logs to `PROGRAM.log` there.
    pub fn start(program: &str, arguments: &str, folder: &Path) -> Self {
        let log = File::options().create(true).append(true).open(folder.join(format!("{program}.log"))).unwrap();
        let mut leash = Command::new("bash");
        leash.args(["-c", LEASH, "leash"]).arg(tool(program)).args(arguments.split_whitespace());
        leash.env_clear().current_dir(folder).stdin(Stdio::piped()).stdout(log.try_clone().unwrap()).stderr(log);
        Self(leash.spawn().unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        self.0.wait().ok();
    }
}

/// The path of a program that `make tools` installs, such as `etcd` or `helm`.
pub fn tool(name: &str) -> PathBuf {
    let folders = std::env::var_os("KUBEBUILDER_ASSETS").into_iter().chain([".tools/bin".into()]);
    let mut paths = folders.map(|folder| crate::in_repository("").join(folder).join(name));
    paths.find(|path| path.exists()).unwrap_or_else(|| panic!("{name} is missing: run `make tools`, which installs it"))
}

/// Ports on loopback that are free now. They lie below those that the system hands out by itself, so
/// they stay free while a server restarts.
pub fn free_ports<const N: usize>() -> [u16; N] {
    let bind = |_| {
        std::iter::repeat_with(|| TcpListener::bind(("127.0.0.1", fastrand::u16(10_000..32_000))))
            .find_map(Result::ok)
            .unwrap()
    };
    std::array::from_fn::<_, N, _>(bind).map(|listener| listener.local_addr().unwrap().port())
}
