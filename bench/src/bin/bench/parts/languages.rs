//! The image check in each language that has an SDK: its cost per event, its memory and its start-up.
//!
//! Start-up is from the start of the process until one Pod is handled. It is measured once with an empty compile cache,
//! and five times with a warm one.

use anyhow::Result;

use crate::Options;
use crate::figures::{Figures, grouped, rounded};
use crate::replay::{Stream, interleave, start_up};
use crate::report::{Table, Target};
use crate::subject::{Subject, module, rust_plugin};

/// Each has a project in a folder of `bench/plugins`.
const PROJECTS: [(&str, &str); 4] = [("C", "c"), ("Go", "go"), ("Python", "python"), ("JavaScript", "js")];

pub fn run(options: &Options) -> Result<Vec<Target>> {
    let mut modules = vec![("Rust", rust_plugin("image_check")?)];
    for (language, folder) in PROJECTS {
        modules.push((language, module(&format!("bench/plugins/{folder}/dist/image-check.wasm"))?));
    }
    let subjects = Vec::from_iter(modules.iter().map(|(language, module)| Subject::plugins(language, module, 1)));
    let cold_starts = subjects.iter().map(start_up).collect::<Result<Vec<_>>>()?;
    let starts = interleave(&subjects, options.runs(5), start_up)?;
    let streams = interleave(&subjects, options.runs(3), |subject| Stream::measure(subject, options.pods))?;

    let columns = ["", "CPU per event, µs", "updates alone, µs", "peak memory, MiB", "runs"];
    let table = Table::start("The image check in each language:", &columns);
    for (subject, runs) in subjects.iter().zip(&streams) {
        let (event, update) =
            (Figures::of(runs, Stream::micros_per_event), Figures::of(runs, Stream::micros_per_update));
        table.row(&[&subject.name, &event, &update, &Figures::of(runs, Stream::peak_mib), &runs.len()]);
    }
    let columns = ["", "module, KiB", "compiling it, ms", "warm compile cache, ms", "peak memory then, MiB", "runs"];
    let table = Table::start("From the start of the process until one Pod is handled:", &columns);
    for (((language, module), cold), runs) in modules.iter().zip(cold_starts).zip(&starts) {
        let (warm, peak) = (Figures::of(runs, |run| run.seconds * 1e3), Figures::of(runs, |run| run.peak_mib));
        table.row(&[language, &grouped(module.len() >> 10), &rounded(cold.seconds * 1e3), &warm, &peak, &runs.len()]);
    }
    Ok(Vec::new())
}
