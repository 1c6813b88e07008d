//! One run of one operator: it reconciles Databases that exist already, repairs Services, and finalizes a Database.

use std::collections::HashSet;
use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use kubehook_tests::{Api, Cluster, Namespace, eventually, in_repository};
use serde_json::{Value, json};

use super::CONCURRENCY;
use super::audit::{AuditLog, Requests, USER};
use super::expected::{self, name};
use super::watch::Watch;
use crate::figures::Figures;
use crate::process::{Process, Usage};
use crate::slow_api::{HANG_MARKER, SlowApi};
use crate::status::wait_until_saved;
use crate::subject::Subject;

pub const DATABASES: usize = 200;
pub const DELAY: Duration = Duration::from_millis(300);
pub const HANGING_CALLS: usize = 10;
const REPAIRS: usize = 5;
const API_VERSION: &str = "example.com/v1";

/// Every figure but the repair's covers only the first [`DATABASES`] Databases.
pub struct Run {
    /// The time ends when the last Database is done. The CPU and the memory include the work that follows it.
    usage: Usage,
    repairs: Figures,
    pub requests: Requests,
    pub outside_calls: usize,
}

impl Run {
    pub fn measure(subject: &Subject) -> Result<Self> {
        let environment = Environment::start()?;
        let run = Self::measure_in(&environment, subject)?;
        environment.remove()?;
        Ok(run)
    }

    fn measure_in(environment: &Environment, subject: &Subject) -> Result<Self> {
        let databases = Vec::from_iter((0..DATABASES).map(|index| environment.create_database(&format!("db-{index}"))));
        let mut watch = environment.watch(API_VERSION, "Database", DATABASES)?;
        let operator = subject.start(&environment.cluster.kubeconfig(USER), &environment.outside.url)?;
        let run = Self::observe(environment, &databases, &mut watch, subject, &operator);
        run.with_context(|| format!("{} failed. Its log:\n{:.8000}", subject.name, operator.log()))
    }

    fn observe(
        environment: &Environment,
        databases: &[Value],
        watch: &mut Watch,
        subject: &Subject,
        operator: &Process,
    ) -> Result<Self> {
        wait_until_done(watch)?;
        let seconds = operator.usage()?.seconds;
        environment.audit.wait_until_quiet()?;
        if subject.is_kubehook() {
            wait_until_saved(operator)?;
        }
        let usage = Usage { seconds, ..operator.usage()? };
        let requests = environment.audit.requests()?;

        let calls = environment.outside.take_calls()?;
        ensure!(calls.iter().all(|call| call.in_flight <= CONCURRENCY), "it made over {CONCURRENCY} calls at once");
        expected::check_calls(&calls, databases)?;
        expected::check_children(&environment.api, &environment.namespace, databases)?;

        environment.hang_calls()?;
        let repairs = environment.time_repairs(&databases[..REPAIRS])?;
        environment.check_finalizer(&databases[REPAIRS])?;
        Ok(Self { usage, repairs, requests, outside_calls: calls.len() })
    }

    pub fn seconds(&self) -> f64 {
        self.usage.seconds
    }

    pub fn cpu_seconds(&self) -> f64 {
        self.usage.cpu_seconds
    }

    pub fn peak_mib(&self) -> f64 {
        self.usage.peak_mib
    }

    pub fn request_count(&self) -> f64 {
        self.requests.values().sum::<usize>() as f64
    }

    pub fn repair_millis(&self) -> f64 {
        self.repairs.median()
    }
}

fn wait_until_done(watch: &mut Watch) -> Result<()> {
    let mut done = HashSet::new();
    while done.len() < DATABASES {
        let database = watch.next_object().with_context(|| format!("only {} Databases are done", done.len()))?;
        if expected::is_done(&database) {
            done.insert(name(&database).to_owned());
        }
    }
    Ok(())
}

/// The servers that an operator runs against.
struct Environment {
    api: Api,
    namespace: Namespace,
    outside: SlowApi,
    cluster: Cluster,
    audit: AuditLog,
}

impl Environment {
    fn start() -> Result<Self> {
        let audit = AuditLog::new()?;
        let cluster = Cluster::start_with(audit.flags().leak());
        cluster.kubectl(&format!("create clusterrolebinding operator --clusterrole cluster-admin --user {USER}"), "");
        cluster
            .kubectl("create --validate=false -f -", fs::read(in_repository("examples/database-operator/crd.yaml"))?);
        let api = cluster.api();
        let namespace = api.namespace("shop");
        let databases = namespace.path(API_VERSION, "Database");
        eventually("Databases are served", || api.try_send("GET", &databases, &Value::Null).ok());
        Ok(Self { api, namespace, outside: SlowApi::start(DELAY)?, cluster, audit })
    }

    /// Stops the servers and deletes the cluster's folder, which takes over 100 MB. A failed run keeps it for its logs.
    fn remove(self) -> Result<()> {
        let kubeconfig = self.cluster.kubeconfig(USER);
        drop(self);
        Ok(fs::remove_dir_all(kubeconfig.parent().context("the cluster has no folder")?)?)
    }

    fn create_database(&self, name: &str) -> Value {
        let spec = json!({"image": format!("registry.example.com/postgres:{name}")});
        let database = json!({"apiVersion": API_VERSION, "kind": "Database", "metadata": {"name": name}, "spec": spec});
        self.api.send("POST", &self.namespace.path(API_VERSION, "Database"), &database)
    }

    fn watch(&self, api_version: &str, kind: &str, existing: usize) -> Result<Watch<'_>> {
        Watch::start(&self.cluster, self.namespace.path(api_version, kind), existing)
    }

    /// Creates Databases whose outside calls are never answered, and waits until all of those calls are open.
    fn hang_calls(&self) -> Result<()> {
        for index in 0..HANGING_CALLS {
            self.create_database(&format!("{HANG_MARKER}{index}"));
        }
        while self.outside.next_call()?.in_flight < HANGING_CALLS {}
        Ok(())
    }

    /// Deletes each Database's Service in turn, and returns the milliseconds from the request until it is back.
    fn time_repairs(&self, databases: &[Value]) -> Result<Figures> {
        let mut services = self.watch("v1", "Service", DATABASES + HANGING_CALLS)?;
        let mut times = Vec::new();
        for database in databases {
            let path = format!("{}/{}", self.namespace.path("v1", "Service"), name(database));
            let started = Instant::now();
            self.api.send("DELETE", &path, &Value::Null);
            let service = services.next_object().with_context(|| format!("{path} was not repaired"))?;
            times.push(started.elapsed());
            expected::check_service(&service, database)?;
        }
        Ok(Figures::of(times, |time| time.as_secs_f64() * 1e3))
    }

    /// Deletes a Database, and checks that it leaves the outside API and then the cluster.
    fn check_finalizer(&self, database: &Value) -> Result<()> {
        let path = format!("{}/{}", self.namespace.path(API_VERSION, "Database"), name(database));
        self.api.send("DELETE", &path, &Value::Null);
        let call = self.outside.next_call()?;
        let is_delete = call.method == "DELETE" && call.path == expected::outside_path(database);
        ensure!(is_delete, "the outside API should get the DELETE of {}, but it got {call:?}", name(database));
        ensure!(call.in_flight == HANGING_CALLS + 1, "the calls stopped hanging before the repairs were done");
        eventually("the finalizer is removed", || self.api.try_send("GET", &path, &Value::Null).err());
        Ok(())
    }
}
