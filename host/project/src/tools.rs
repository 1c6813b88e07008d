//! Runs a language's tools in a project, and installs the tools whose versions the SDK locks.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use sha2::{Digest, Sha256};

use crate::{Error, Project, Result, files};

/// A program that the user installs.
#[derive(Clone, Copy)]
pub struct Tool {
    pub program: &'static str,
    pub how_to_get: &'static str,
}

/// A command that has not started yet, with the text for its errors.
#[must_use]
pub struct ToolCommand {
    command: Command,
    label: String,
    how_to_get: &'static str,
}

impl ToolCommand {
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn current_dir(mut self, folder: &Path) -> Self {
        self.command.current_dir(folder);
        self
    }

    /// Runs the command, and sends all of its output to stderr.
    pub fn run(mut self) -> Result<()> {
        self.command.stdout(io::stderr());
        self.output().map(drop)
    }

    /// Runs the command, and returns its stdout.
    pub fn output(mut self) -> Result<String> {
        let program = self.command.get_program().to_string_lossy().into_owned();
        let output = self.command.output().map_err(|error| Error::Missing(program, error, self.how_to_get))?;
        if !output.status.success() {
            return Err(Error::Failed(self.label, output.status));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

impl Project {
    /// Prepares a command in the project's folder. An error names it by the program and its `leading` arguments.
    pub(crate) fn command(&self, program: impl AsRef<Path>, leading: &[&str], how_to_get: &'static str) -> ToolCommand {
        let mut command = Command::new(program.as_ref());
        command.args(leading).current_dir(self.folder()).stdin(Stdio::null()).stderr(Stdio::inherit());
        command.env("KUBEHOOK_PLUGIN_NAME", self.name().to_string());
        let name = program.as_ref().file_name().unwrap_or_default().to_string_lossy();
        ToolCommand { command, label: [&[&*name], leading].concat().join(" "), how_to_get }
    }

    pub(crate) fn tool(&self, tool: Tool, leading: &[&str]) -> ToolCommand {
        self.command(tool.program, leading, tool.how_to_get)
    }

    /// Runs `step`, unless it has made `product` from the same `inputs` before. The step may rewrite its inputs.
    pub(crate) fn run_unless_current(
        &self,
        product: &Path,
        inputs: impl Fn() -> Vec<Vec<u8>>,
        step: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let digest = || {
            let hash = inputs().iter().fold(Sha256::new(), |hash, input| hash.chain_update(Sha256::digest(input)));
            format!("{:x}", hash.finalize())
        };
        // The stamp is named after the absolute path, since installed tools may break when their folder moves.
        let stamp =
            self.managed_path("receipts").join(format!("{:x}", Sha256::digest(product.as_os_str().as_encoded_bytes())));
        if product.exists() && files::read(&stamp).is_ok_and(|done| done == digest().as_bytes()) {
            return Ok(());
        }
        files::remove(&stamp)?;
        step()?;
        files::write(&stamp, digest().as_bytes())
    }

    /// Installs the SDK's `tools.txt` in a Python environment of the project's own, and returns its interpreter.
    pub(crate) fn python_tools(&self, python: Tool) -> Result<PathBuf> {
        let folder = self.managed_path("tools");
        let requirements = self.managed_path("sdk/tools.txt");
        let interpreter = folder.join("bin/python");
        self.run_unless_current(&interpreter, contents(&[&requirements]), || {
            eprintln!("installing the build tools in {}", folder.display());
            let made = self.tool(python, &["-m", "venv"]).args(["--clear".as_ref(), folder.as_os_str()]).run();
            made.map_err(|error| match error {
                Error::Failed(..) => Error::Project(format!("{error}\n{}", python.how_to_get)),
                _ => error,
            })?;
            self.pip_install(&interpreter, &requirements).run()
        })?;
        Ok(interpreter)
    }

    pub(crate) fn pip_install(&self, interpreter: &Path, requirements: &Path) -> ToolCommand {
        let pip = self.command(interpreter, &["-m", "pip", "install"], REINSTALL);
        pip.args(["--quiet", "--disable-pip-version-check", "--requirement"]).args([requirements])
    }
}

/// How to get a tool that a build has installed.
pub const REINSTALL: &str = "delete the project's .kubehook folder, and build again";

/// Reads files as the inputs of a step. A missing file counts as empty.
pub fn contents(paths: &[&Path]) -> impl Fn() -> Vec<Vec<u8>> + use<> {
    let paths = Vec::from_iter(paths.iter().map(|path| path.to_path_buf()));
    move || paths.iter().map(|path| files::read(path).unwrap_or_default()).collect()
}
