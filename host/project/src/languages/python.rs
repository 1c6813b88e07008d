//! Builds a Python plugin.

use crate::tools::{REINSTALL, Tool, contents};
use crate::{Error, Project, Result, files};

const PYTHON: Tool = Tool {
    program: "python3",
    how_to_get: "a Python plugin needs Python 3.10 or later with venv: see https://www.python.org/downloads, \
                 or on Debian install python3-venv",
};

pub fn build(project: &Project) -> Result<Vec<u8>> {
    let python = project.python_tools(PYTHON)?;
    let requirements = project.folder().join("requirements.txt");
    let packages = project.managed_path("packages");
    project.run_unless_current(&packages, contents(&[&requirements]), || {
        files::remove(&packages)?;
        std::fs::create_dir(&packages).map_err(Error::at(&packages))?;
        if !requirements.exists() {
            return Ok(());
        }
        project.pip_install(&python, &requirements).args(["--no-compile", "--target"]).args([&packages]).run()
    })?;
    project.command(&python, &["-B", ".kubehook/sdk/build.py"], REINSTALL).args([project.compiler_output()]).run()?;
    files::read(&project.compiler_output())
}
