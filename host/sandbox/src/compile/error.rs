//! The reasons why a module does not compile.

use std::time::Duration;

use bytesize::ByteSize;

const MAKE_IT_SMALLER: &str = "build it with optimisation, or with less code or smaller functions";

/// Why a module could not be compiled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CompileError {
    /// The file has no bytes.
    #[error("the file is empty")]
    Empty,
    /// The file does not start with WASM's magic number.
    #[error("it is not a WASM file")]
    NotWasm,
    /// The file is a core module, not a component.
    #[error(
        "it is a core WASM module, not a component\n\
         build it for the wasm32-wasip2 target, or convert it with `wasm-tools component new`"
    )]
    CoreModule,
    /// wasmtime refused the module.
    #[error("it is damaged or only partly written: {0}")]
    Invalid(String),
    /// The compiler passed this limit on its memory.
    #[error("compiling it needs more memory than the limit of {}\n{MAKE_IT_SMALLER}", ByteSize(*.0))]
    Memory(u64),
    /// The compiler passed this limit on its CPU time.
    #[error("compiling it takes more CPU time than the limit of {0:?}\n{MAKE_IT_SMALLER}")]
    CpuTime(Duration),
    /// The compiler passed this limit on real time.
    #[error("compiling it takes longer than the limit of {0:?}\ngive the host more CPU")]
    Timeout(Duration),
    /// The host's cgroup was about to reach this limit, at which the kernel may kill the host too.
    #[error(
        "compiling it needs more memory than is left of the {} that the host's container may use\n\
         raise the container's memory limit, which is resources.limits.memory in the Helm chart",
        ByteSize(*.0)
    )]
    ContainerMemory(u64),
    /// The program on disk has another version of wasmtime. Linux runs the original file, so it never has this error.
    #[error("it cannot be compiled, since the host's program was replaced with another version\nrestart the host")]
    ProgramReplaced,
    /// The compiler process could not be started, or crashed.
    #[error("the process that compiles it failed: {0}")]
    Process(String),
    /// Every caller has stopped waiting.
    #[error("its compilation was cancelled")]
    Cancelled,
}
