//! What the default checkpoint costs, beside `--checkpoint none`.

mod cpu;
mod group;
mod takeover;
mod traffic;

use anyhow::Result;

use self::group::Group;
use crate::Options;
use crate::report::Target;
use crate::subject::{Subject, rust_plugin};

pub fn run(options: &Options) -> Result<Vec<Target>> {
    let mut targets = cpu::run(options)?;

    let subjects = with_and_without("stopwatch")?.map(|subject| subject.with_flags("--leader-elect"));
    let pods = 10 * options.pods;
    let with = takeover::measure(&mut Group::start(&subjects[0], pods)?, options)?;
    let without = takeover::measure(&mut Group::start(&subjects[1], pods)?, options)?;
    targets.extend(takeover::compare(pods, &with, &without));
    targets.push(traffic::run(&Group::start(&subjects[0], pods)?)?);
    Ok(targets)
}

/// kubehook with one Rust plugin: at its defaults, and with no checkpoint.
fn with_and_without(plugin: &str) -> Result<[Subject; 2]> {
    let module = rust_plugin(plugin)?;
    let without = Subject::plugins("`--checkpoint none`", &module, 1).with_flags("--checkpoint none");
    Ok([Subject::plugins("default", &module, 1), without])
}
