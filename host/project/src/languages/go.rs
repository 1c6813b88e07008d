use wit_bindgen_go::{Format, Opts};

use crate::files::Files;
use crate::tools::Tool;
use crate::{Project, Result, wit};

const GO: Tool = Tool { program: "go", how_to_get: "a Go plugin needs Go 1.26 or later: see https://go.dev/dl" };

pub fn bindings() -> Result<Files> {
    let options = Opts { pkg_name: Some("kubehook/internal/wit".to_owned()), format: Format::False, ..Opts::default() };
    wit::bindings(options.build(), "internal/wit")
}

pub fn build(project: &Project) -> Result<Vec<u8>> {
    let go = |leading| project.tool(GO, leading).env("GOOS", "wasip1").env("GOARCH", "wasm");
    go(&["mod", "tidy"]).run()?;
    // The bindings reach into the runtime, to keep the collector off what the host is writing.
    let flags = ["-buildmode=c-shared", "-ldflags=-checklinkname=0", "-trimpath", "-buildvcs=false", "-o"];
    go(&["build"]).args(flags).args([project.scratch()]).run()?;
    wit::componentize(&project.scratch())
}
