//! From saving a plugin's source to its test's result, in the languages whose modules hold an interpreter.
//!
//! The project from `kubehook new` gets one more line, is built, and runs its two tests. componentize-py keeps no
//! cache, and compiles the interpreter at each build in order to run the plugin's imports once.

use std::fs;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use kubehook_tests::Workspace;

use crate::Options;
use crate::figures::{Figures, rounded};
use crate::report::{Table, Target};

/// Each language's name, its `--lang`, and its source file.
const LANGUAGES: [(&str, &str, &str); 2] = [("Python", "python", "plugin.py"), ("JavaScript", "js", "plugin.js")];

pub fn run(options: &Options) -> Result<Vec<Target>> {
    let columns = ["", "build, s", "test, s", "both, s", "the first test, s", "runs"];
    let table = Table::start("From a save to the test's result:", &columns);
    let measure = |(name, language, source): (&str, &str, &str)| {
        let workspace = Workspace::default();
        seconds(workspace.command(&format!("new mine --lang {language}")))?;
        let source = format!("mine/{source}");
        let original = fs::read_to_string(workspace.path(&source))?;
        let edit = |number: usize| {
            workspace.save(&source, format!("{original}\n\"edit {number}\";\n"));
            let build = seconds(workspace.command_with_toolchains("build mine"))?;
            anyhow::Ok((build, seconds(workspace.command("test mine --cache-dir cache"))?))
        };
        let (_, first_test) = edit(0)?;
        let runs = (1..=options.runs(3)).map(edit).collect::<Result<Vec<_>>>()?;
        let build = Figures::of(&runs, |(build, _)| *build);
        let test = Figures::of(&runs, |(_, test)| *test);
        let both = Figures::of(&runs, |(build, test)| build + test);
        table.row(&[&name, &build, &test, &both, &rounded(first_test), &runs.len()]);
        Ok(Target::under(format!("From saving a {name} file to its test's result"), both.median(), 10.0, "s"))
    };
    LANGUAGES.into_iter().map(measure).collect()
}

fn seconds(mut command: Command) -> Result<f64> {
    let started = Instant::now();
    let output = command.output()?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(started.elapsed().as_secs_f64())
}
