//! `kubehook test`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use kubehook_harness::{ConnectOptions, Harness, Loader, Outcome};
use kubehook_project::Project;
use kubehook_runtime::FileWatch;
use tokio::task::block_in_place;

use crate::exit::Exit;
use crate::logging::print_error;
use crate::plugins::CacheArgs;
use crate::signals::Signals;
use crate::stdout;

#[derive(clap::Args)]
pub struct Args {
    /// Test files, or folders to search for them
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,

    /// Run only the tests whose name holds this text, in any case
    #[arg(short = 'k', long, value_name = "TEXT")]
    filter: Option<String>,

    /// Run again whenever a test, a manifest, the settings or the module changes
    #[arg(short, long)]
    watch: bool,

    /// Show the whole timeline of every test
    #[arg(short, long)]
    verbose: bool,

    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    /// Test this .wasm file in place of each test file's own, such as the same plugin in another language
    #[arg(long, value_name = "FILE")]
    module: Option<PathBuf>,

    /// How much real time one test may take
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = humantime::parse_duration)]
    timeout: Duration,

    #[command(flatten)]
    cache: CacheArgs,

    /// Run on a real cluster, in temporary namespaces; needs --kubeconfig or --context.
    ///
    /// Use a cluster that is meant for tests. The current context is never assumed. You must be able to create
    /// namespaces, and to list and watch the plugin's kinds in all of them.
    ///
    /// Each namespace of a test becomes kubehook-test-RANDOM-NAME, so NAME has at most 40 characters. The test and the
    /// plugin still see NAME, and only the objects that they wrote. The plugin can write nothing outside those
    /// namespaces. A CRD that the cluster has is used as it is, and any other is installed for the test. All that a
    /// test made is deleted after it, also after a failure or a Ctrl-C.
    ///
    /// An `expect` is tried for 20s, since garbage collection takes time. The checkpoint stays in memory, and
    /// `failover` writes no Lease. HTTP and folders stay stubs, and `serviceAccount` is ignored. The API server
    /// validates the test's own objects too, and the plugin sees what the cluster's controllers do to them. `submit`
    /// registers no webhook, and has the API server default and validate the object in a dry run.
    ///
    /// A test is listed as memory-only, and is not run, if it has `memoryOnly`, `advance`, `date`, `kinds`, `call`,
    /// `crash`, `compact`, `dropWatch`, `failNextWrite`, a reply's `delay`, a failure that is not `permanent: true`, or
    /// a cluster-scoped object other than a Namespace or a CRD.
    #[arg(long, help_heading = "Cluster")]
    cluster: bool,

    /// With --cluster, the kubeconfig file
    #[arg(long, value_name = "FILE", help_heading = "Cluster")]
    kubeconfig: Option<PathBuf>,

    /// With --cluster, the kubeconfig context
    #[arg(long, value_name = "NAME", help_heading = "Cluster")]
    context: Option<String>,
}

pub async fn test(args: Args) -> Result<Exit> {
    let harness = args.harness()?;
    let mut loader = args.loader();
    let mut signals = Signals::listen()?;
    let stopper = harness.clone();
    let mut interrupted = tokio::spawn(async move {
        signals.next().await;
        stopper.stop();
        // The first signal lets a test remove what it made on a cluster. The second does not wait for that.
        tokio::spawn(async move {
            signals.next().await;
            std::process::exit(Exit::Error as i32)
        });
    });
    let mut files = args.watch.then(FileWatch::default);
    loop {
        let result = block_in_place(|| args.run(&harness, &mut loader));
        let Some(files) = &mut files else { return result };
        if let Err(error) = result {
            print_error(error);
        }
        eprintln!("waiting for a change");
        tokio::select! {
            () = until_outdated(&loader, files) => stdout::print("\n")?,
            _ = &mut interrupted => return Ok(Exit::Success),
        }
    }
}

async fn until_outdated(loader: &Loader, files: &mut FileWatch) {
    let folders = loader.folders();
    loop {
        files.changed(&folders).await;
        if block_in_place(|| loader.is_outdated()) {
            return;
        }
    }
}

/// Refuses a project's module whose source has changed. The loader does the same for a module that cargo built.
fn check_build_is_current(module: &Path) -> Result<()> {
    let Some(project) = Project::of_module(module) else { return Ok(()) };
    let Some(source) = project.changed_source()? else { return Ok(()) };
    let folder = project.folder().strip_prefix(std::env::current_dir()?).unwrap_or(project.folder());
    let command = format!("kubehook build {}", folder.display());
    bail!("{} is older than its source: {source} has changed\nrun: {}", module.display(), command.trim_end())
}

impl Args {
    fn harness(&self) -> Result<Harness> {
        let options = ConnectOptions { kubeconfig: self.kubeconfig.clone(), context: self.context.clone() };
        let is_named = options.kubeconfig.is_some() || options.context.is_some();
        ensure!(is_named || !self.cluster, "--cluster writes to the cluster, so it needs --kubeconfig or --context");
        ensure!(
            self.cluster || !is_named,
            "tests run in memory, unless --cluster comes with --kubeconfig or --context"
        );
        let harness = Harness::new(self.cache.sandbox()?).time_limit(self.timeout);
        Ok(if self.cluster { harness.on_cluster(options) } else { harness })
    }

    fn loader(&self) -> Loader {
        let loader = self.filter.iter().fold(Loader::default(), |loader, text| loader.filter(text));
        self.module.iter().fold(loader, Loader::module)
    }

    fn run(&self, harness: &Harness, loader: &mut Loader) -> Result<Exit> {
        let mut last_file = None;
        let mut printed = Ok(());
        let print = |outcome: &Outcome| {
            let is_first = last_file.replace(outcome.file.clone()).as_ref() != Some(&outcome.file);
            let heading = if is_first { outcome.heading() } else { String::new() };
            if printed.is_ok() {
                printed = stdout::print(&(heading + &outcome.describe(self.verbose)));
            }
        };
        let suite = loader.load(&self.paths)?;
        suite.modules().into_iter().try_for_each(check_build_is_current)?;
        let report = harness.run(&suite, print)?;
        printed?;
        stdout::print(&format!("\n{}\n", report.summary()))?;
        if let Some(path) = &self.junit {
            std::fs::write(path, report.to_junit()?).with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(if report.has_passed() { Exit::Success } else { Exit::Failed })
    }
}
