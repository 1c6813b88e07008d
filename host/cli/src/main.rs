//! The `kubehook` command.

mod admission;
mod allocator;
mod check;
mod checkpoint;
mod cluster;
mod exit;
mod explain;
mod host_paths;
mod inspect;
mod json;
mod lease;
mod logging;
mod plugins;
mod project;
mod rbac;
mod registry;
mod release;
mod run;
mod schema;
mod secret;
mod selection;
mod signals;
mod status;
mod stdout;
mod table;
mod test;
mod wait;
mod watch;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;

use crate::exit::Exit;

/// Runs sandboxed WASM plugins on Kubernetes events, and reloads them live
#[derive(Parser)]
#[command(version, after_long_help = include_str!("help/kubehook.txt"))]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// What to log: error, warn, info or debug [default: info; warn for `check`, and nothing for `test`]
    ///
    /// The value can also be a filter. `info,plugin=debug` adds the plugins' debug lines, and
    /// `info,kubehook::write=off` leaves out the line for each write. `debug` adds the stack of each trap.
    #[arg(long, global = true, env = "KUBEHOOK_LOG", value_name = "LEVEL", value_parser = logging::parse_filter)]
    #[arg(help_heading = "Logging")]
    log: Option<Targets>,

    /// How to write the log.
    ///
    /// A mistake in the flags is always reported as text.
    #[arg(long, global = true, env = "KUBEHOOK_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    #[arg(help_heading = "Logging")]
    log_format: logging::Format,
}

#[derive(Subcommand)]
enum Command {
    /// Run plugins on a cluster's events, and reload them when their files change
    #[command(after_long_help = include_str!("help/run.txt"))]
    Run(Box<run::Args>),
    /// Show what the plugins and informers of a running host are doing
    #[command(after_long_help = include_str!("help/status.txt"))]
    Status(status::Args),
    /// Show what a running plugin did with one object, or why it did nothing
    #[command(after_long_help = include_str!("help/explain.txt"))]
    Explain(explain::Args),
    /// Show or reset the progress that a host has saved
    #[command(after_long_help = include_str!("help/checkpoint.txt"))]
    Checkpoint(checkpoint::Args),
    /// Remove or restore the admission webhooks, or rotate their certificate
    #[command(after_long_help = include_str!("help/admission.txt"))]
    Admission(admission::Args),
    /// Audit a cluster or manifests with policy plugins, once and with no writes
    #[command(after_long_help = include_str!("help/check.txt"))]
    Check(check::Args),
    /// Show what each plugin subscribes to and asks for, and whether it would load; needs no cluster
    #[command(after_long_help = include_str!("help/inspect.txt"))]
    Inspect(inspect::Args),
    /// Run the *.test.yaml files at or below a path; needs no cluster
    #[command(after_long_help = include_str!("help/test.txt"))]
    Test(test::Args),
    /// Create a plugin project in Rust, Python, JavaScript, Go or C, with settings and a test
    #[command(after_long_help = include_str!("help/new.txt"))]
    New(project::NewArgs),
    /// Build a project that `new` created, as dist/NAME.wasm
    #[command(after_long_help = include_str!("help/build.txt"))]
    Build(project::BuildArgs),
    /// Store a plugin in an OCI registry, and print its reference by digest
    #[command(after_long_help = include_str!("help/push.txt"))]
    Push(registry::PushArgs),
    /// Fetch a plugin from an OCI registry into a file, and print its reference by digest
    #[command(after_long_help = include_str!("help/pull.txt"))]
    Pull(registry::PullArgs),
    /// Print the least-privilege Roles and ClusterRoles for some plugins; needs no cluster
    #[command(after_long_help = include_str!("help/rbac.txt"))]
    Rbac(rbac::Args),
    /// Remove a plugin's finalizers from every object, without calling the plugin
    #[command(after_long_help = include_str!("help/release.txt"))]
    Release(release::Args),
    /// Wait until objects exist, are gone, or meet a condition
    #[command(after_long_help = include_str!("help/wait.txt"))]
    Wait(wait::Args),
    /// Print the changes to objects as they happen
    #[command(after_long_help = include_str!("help/watch.txt"))]
    Watch(watch::Args),
    /// Print the JSON Schema of settings files or test files, for an editor
    #[command(after_long_help = include_str!("help/schema.txt"))]
    Schema(schema::Args),
    /// Print a script that completes these commands in a shell
    #[command(alias = "completion")]
    #[command(after_long_help = include_str!("help/completions.txt"))]
    Completions {
        /// The shell to complete in
        shell: Shell,
    },
}

fn completions(shell: Shell) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "kubehook", &mut script);
    stdout::print(&String::from_utf8_lossy(&script)).map(|()| Exit::Success)
}

fn main() -> ExitCode {
    allocator::purge_freed_memory_promptly();
    // Each watch takes a socket, and the usual soft limit is 256 or 1,024.
    rlimit::increase_nofile_limit(u64::MAX).ok();
    let cli = Cli::parse();
    // `test` needs no log, since its report shows what the plugin logged.
    let default_level = match cli.command {
        Command::Test(_) => LevelFilter::OFF,
        Command::Check(_) => LevelFilter::WARN,
        _ => LevelFilter::INFO,
    };
    let log = logging::Log::start(cli.log.unwrap_or_else(|| logging::default_filter(default_level)), cli.log_format);
    let result = tokio::runtime::Runtime::new().map_err(anyhow::Error::from).and_then(|runtime| {
        let result = runtime.block_on(async {
            match cli.command {
                Command::Run(args) => run::run(*args).await,
                Command::Status(args) => status::status(args).await,
                Command::Explain(args) => explain::explain(args).await,
                Command::Checkpoint(args) => checkpoint::checkpoint(args).await,
                Command::Admission(args) => admission::admission(args).await,
                Command::Check(args) => check::check(args).await,
                Command::Inspect(args) => inspect::inspect(args).await,
                Command::Test(args) => test::test(args).await,
                Command::New(args) => project::new(&args),
                Command::Build(args) => project::build(args).await,
                Command::Push(args) => registry::push(args).await,
                Command::Pull(args) => registry::pull(args).await,
                Command::Rbac(args) => rbac::rbac(args).await,
                Command::Release(args) => release::release(args).await,
                Command::Wait(args) => wait::wait(args).await,
                Command::Watch(args) => watch::watch(args).await,
                Command::Schema(args) => schema::schema(&args),
                Command::Completions { shell } => completions(shell),
            }
        });
        // A watch that is torn down from here on would report a lost connection.
        log.close();
        // Dropping the runtime would wait for blocking tasks. A compiler process ends when this process does.
        runtime.shutdown_background();
        result
    });
    log.flush();
    let exit = result.unwrap_or_else(|error| {
        log.print_fatal(&error);
        Exit::Error
    });
    ExitCode::from(exit as u8)
}
