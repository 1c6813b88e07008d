//! A scratch folder with `plugins/` in it, in which `kubehook` runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::{Cluster, Ended, Host, Namespace, in_repository};

/// The bytes of a shipped plugin, or of one from `tests/plugins/examples`.
pub fn component(name: &str) -> Vec<u8> {
    let path = match in_repository("plugins").join(name).is_dir() {
        true => in_repository(&format!("target/plugins/{name}.wasm")),
        false => in_repository(&format!("target/wasm32-wasip2/plugin/examples/{}.wasm", name.replace('-', "_"))),
    };
    built(&path)
}

/// Those that have an SDK.
pub const LANGUAGES: [&str; 5] = ["rust", "python", "js", "go", "c"];

/// The bytes of `examples/tour` in one language.
pub fn tour(language: &str) -> Vec<u8> {
    built(&in_repository(&format!("examples/tour/{language}/dist/tour.wasm")))
}

fn built(path: &Path) -> Vec<u8> {
    fs::read(path).unwrap_or_else(|error| panic!("{}: {error}; run `make test`, which builds it", path.display()))
}

/// A [`component`] with a [revision](with_revision).
pub fn revised(name: &str, revision: u32) -> Vec<u8> {
    with_revision(&component(name), revision)
}

/// The same module with other bytes, as if it had been built again: it gains a custom section.
pub fn with_revision(module: &[u8], revision: u32) -> Vec<u8> {
    [module, &[0, 6, 1, b'r'], &revision.to_le_bytes()].concat()
}

/// It is removed when dropped.
pub struct Workspace(TempDir);

impl Default for Workspace {
    fn default() -> Self {
        let workspace = Self(TempDir::new().unwrap());
        fs::create_dir(workspace.path("plugins")).unwrap();
        workspace
    }
}

impl Workspace {
    /// A workspace with one plugin: `NAME.wasm`, and `NAME.yaml` unless `settings` is empty.
    pub fn with(name: &str, settings: &str) -> Self {
        let workspace = Self::default();
        workspace.add(name, settings);
        workspace
    }

    /// Adds a plugin, as [`Self::with`] does.
    pub fn add(&self, name: &str, settings: &str) {
        if !settings.is_empty() {
            self.save(&format!("plugins/{name}.yaml"), settings);
        }
        self.save(&format!("plugins/{name}.wasm"), component(name));
    }

    /// A path in the workspace.
    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    /// Writes a file by renaming it into place.
    pub fn save(&self, path: &str, content: impl AsRef<[u8]>) {
        let (path, draft) = (self.path(path), self.path(".draft"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, content).unwrap();
        fs::rename(draft, path).unwrap();
    }

    /// Removes a file.
    pub fn remove(&self, path: &str) {
        fs::remove_file(self.path(path)).unwrap();
    }

    /// `kubehook` with these arguments, at home in this folder. All tests share one compile cache.
    pub fn command(&self, arguments: &str) -> Command {
        self.command_of(&binary(), arguments)
    }

    /// Like [`command`](Self::command), for another build of `kubehook`.
    pub fn command_of(&self, binary: &Path, arguments: &str) -> Command {
        let mut command = Command::new(binary);
        command.args(arguments.split_whitespace()).current_dir(self.0.path()).env_clear().env("HOME", self.0.path());
        command.env("KUBEHOOK_CACHE_DIR", in_repository("target/test-servers/cache"));
        command
    }

    /// `kubehook` with the user's environment, which compilers need to find their caches and registries.
    /// Go, Node.js and Python are those that `make tools` installs. `new` and `build` read no kubeconfig.
    pub fn command_with_toolchains(&self, arguments: &str) -> Command {
        let mut command = Command::new(binary());
        command.args(arguments.split_whitespace()).current_dir(self.path(""));
        command.env_remove("CARGO_TARGET_DIR").env_remove("KUBEHOOK_SDK").env_remove("MAKEFLAGS");
        let mut folders =
            Vec::from_iter(["go", "node", "python3"].map(|name| crate::tool(name).parent().unwrap().to_owned()));
        folders.extend(std::env::split_paths(&std::env::var_os("PATH").unwrap()));
        command.env("PATH", std::env::join_paths(folders).unwrap()).env_remove("GOROOT");
        command
    }

    /// Starts `kubehook` with no kubeconfig.
    pub fn start(&self, arguments: &str) -> Host {
        Host::spawn(&mut self.command(arguments))
    }

    /// Runs `kubehook` to its end, with no kubeconfig.
    pub fn run(&self, arguments: &str) -> Ended {
        self.start(arguments).wait()
    }

    /// Checks that every plugin loads, and fills the compile cache.
    #[track_caller]
    pub fn compile(&self) {
        self.start("inspect plugins").wait_patiently().expect(0, &[]);
    }

    /// Starts `kubehook` with `KUBECONFIG` set.
    pub fn start_on(&self, kubeconfig: &Path, arguments: &str) -> Host {
        Host::spawn(self.command(arguments).env("KUBECONFIG", kubeconfig))
    }

    /// Runs the plugins on one namespace of the shared cluster.
    pub fn start_in(&self, namespace: &Namespace) -> Host {
        self.start_on(&Cluster::shared().kubeconfig("admin"), &format!("run plugins -n {namespace}"))
    }
}

/// The build of `kubehook` to run. The benchmark names another than that of `make build`.
fn binary() -> PathBuf {
    in_repository(&std::env::var("KUBEHOOK_TEST_BINARY").unwrap_or_else(|_| "target/release/kubehook".to_owned()))
}
