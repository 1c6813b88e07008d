//! The compiler with real child processes, which are runs of this test binary.

use std::time::Duration;

use super::*;

const DEADLINE: Duration = Duration::from_secs(90);

fn compiler(limits: CompileLimits) -> Arc<Compiler> {
    Arc::new(Compiler::new(crate::engine::new().unwrap(), None, limits))
}

/// Limits that bound a test even if the limit that it is about has no effect.
fn capped() -> CompileLimits {
    CompileLimits { memory: 512 << 20, cpu_time: Duration::from_secs(60), timeout: DEADLINE }
}

/// A component with this many functions, each of this many branches. Time grows with both, and memory with the second.
fn module(functions: usize, branches: usize) -> Module {
    let branch = "(local.set 0 (i32.mul (local.get 0) (i32.load (local.get 0)))) (br_if 0 (local.get 0))";
    let functions = format!("(func (param i32) {})", branch.repeat(branches)).repeat(functions);
    Module::new(wat::parse_str(format!("(component (core module (memory 1) {functions}))")).unwrap())
}

fn is_running(compiler: &Compiler) -> bool {
    compiler.scheduler.try_start(0, Admission::First, Duration::ZERO).is_none()
}

async fn until(condition: impl Fn() -> bool) {
    let waiting = async {
        while !condition() {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    };
    tokio::time::timeout(DEADLINE, waiting).await.unwrap();
}

fn spawn(compiler: &Arc<Compiler>, module: &Module) -> tokio::task::JoinHandle<Result<Compiled, CompileError>> {
    let compiler = Arc::clone(compiler);
    let module = module.clone();
    tokio::spawn(async move { compiler.compile(&module).await })
}

#[tokio::test(start_paused = true)]
async fn a_test_binary_compiles_in_no_virtual_time_and_shares_the_code() {
    let compiler = compiler(capped());
    let module = module(1, 1);
    let compiled = tokio::time::timeout(Duration::from_millis(1), compiler.compile(&module)).await.unwrap().unwrap();
    let again = compiler.compile(&module).await.unwrap();
    assert_eq!(compiled.component().image_range(), again.component().image_range());
}

#[tokio::test]
async fn an_invalid_module_is_refused_with_wasmtimes_reason() {
    let truncated = Module::new(module(1, 1).bytes()[..20].to_vec());
    let error = compiler(capped()).compile(&truncated).await.err().unwrap();
    assert!(matches!(&error, CompileError::Invalid(reason) if reason.contains("out of bounds")), "{error}");
}

#[tokio::test]
async fn a_module_that_passes_the_memory_limit_is_refused_and_not_tried_again() {
    let compiler = compiler(CompileLimits { memory: 64 << 20, ..capped() });
    let large = module(1, 40_000);
    assert_eq!(compiler.compile(&large).await.err(), Some(CompileError::Memory(64 << 20)));

    let busy = compiler.scheduler.try_start(u64::from(u32::MAX), Admission::First, Duration::ZERO).unwrap();
    let again = tokio::time::timeout(DEADLINE, compiler.compile(&large)).await.unwrap();
    assert_eq!(again.err(), Some(CompileError::Memory(64 << 20)));
    drop(busy);
    assert!(compiler.compile(&module(1, 1)).await.is_ok());
}

#[tokio::test]
async fn a_module_that_passes_a_time_limit_is_refused() {
    let slow = module(200, 200);
    let limit = Duration::from_millis(20);
    let compiled = compiler(CompileLimits { cpu_time: limit, ..capped() }).compile(&slow).await;
    assert_eq!(compiled.err(), Some(CompileError::CpuTime(limit)));
    let compiled = compiler(CompileLimits { timeout: limit, ..capped() }).compile(&slow).await;
    assert_eq!(compiled.err(), Some(CompileError::Timeout(limit)));
}

#[tokio::test]
async fn a_compilation_goes_on_while_any_caller_waits() {
    let compiler = compiler(capped());
    let slow = module(400, 200);
    let [leaving, staying] = [(); 2].map(|()| spawn(&compiler, &slow));
    until(|| is_running(&compiler)).await;
    leaving.abort();
    assert!(staying.await.unwrap().is_ok());
}

#[tokio::test]
async fn a_compilation_that_waits_for_its_turn_is_cancelled_and_can_be_asked_for_again() {
    let compiler = compiler(capped());
    let small = module(1, 1);
    let busy = compiler.scheduler.try_start(u64::from(u32::MAX), Admission::First, Duration::ZERO).unwrap();
    let exists = || compiler.compilations.lock().values().any(|compilation| compilation.strong_count() > 0);
    let waiting = spawn(&compiler, &small);
    until(exists).await;
    waiting.abort();
    until(|| !exists()).await;
    drop(busy);
    assert!(compiler.compile(&small).await.is_ok());
}

#[tokio::test]
async fn a_preempted_compilation_succeeds_once_the_older_ones_have_ended() {
    let compiler = compiler(capped());
    let older = compiler.scheduler.try_start(0, Admission::First, Duration::ZERO).unwrap();
    let newer = spawn(&compiler, &module(400, 200));
    until(|| !older.is_alone()).await;
    older.record(capped().memory);
    until(|| older.is_alone()).await;
    assert!(!newer.is_finished());
    drop(older);
    assert!(newer.await.unwrap().is_ok());
}

#[tokio::test]
async fn a_program_with_another_engine_does_not_compile_for_this_one() {
    let compiler = Compiler::new(crate::engine::new().unwrap(), None, capped());
    let compiler = Arc::new(Compiler { fingerprint: "other".to_owned(), ..compiler });
    assert_eq!(compiler.compile(&module(1, 1)).await.err(), Some(CompileError::ProgramReplaced));
}
