//! Builds a Go plugin.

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
    // The bindings link to Go's runtime, to pause the garbage collector while the host writes to memory.
    let flags = ["-buildmode=c-shared", "-ldflags=-checklinkname=0", "-trimpath", "-buildvcs=false", "-o"];
    go(&["build"]).args(flags).args([project.compiler_output()]).run()?;
    wit::componentize(&project.compiler_output())
}
