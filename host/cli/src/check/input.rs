//! What a check looks at: a cluster, manifests, or manifests over a cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use kubehook_capabilities::FindingResult;
use kubehook_cluster::manifests::Manifest;
use kubehook_cluster::{Clock, Kind, MemoryCluster, ObjectKey, Overlay, Projection, Reason, Resource, Writer};
use serde_json::Value;
use tokio::task::block_in_place;

use super::Args;
use super::audit::{Audit, Entry, Location, ObjectName, Subject, counted};
use super::repository::Repository;
use super::rounds::{self, Candidate, Round};

pub struct Input {
    pub cluster: Arc<dyn Writer>,
    /// Whether `cluster` reaches an API server.
    pub is_live: bool,
    /// The objects from manifest files. If there are any, only they are checked.
    pub manifests: Option<ManifestInput>,
    /// A subject for each manifest, and what was found while they were read.
    pub audit: Audit,
}

pub struct ManifestInput {
    /// Holds the first object of each name.
    pub memory: MemoryCluster,
    pub rounds: Vec<Round>,
    /// Whether `memory` also holds objects that are not checked.
    pub has_unchecked: bool,
}

impl Input {
    pub async fn open(args: &Args, clock: &Clock) -> Result<Self> {
        let paths = [args.cluster.paths(), &args.manifests].concat();
        let namespace = args.cluster.namespace.as_deref();
        if paths.is_empty() {
            ensure!(!args.over_cluster, "--over-cluster needs manifests: name a path, or pass --from");
            ensure!(args.exclude.is_empty(), "--exclude needs manifests: name a path, or pass --from");
            let cluster = args.cluster.connect().await?.source;
            refuse_missing_namespace(&*cluster, namespace).await?;
            return Ok(Self { cluster, is_live: true, manifests: None, audit: Audit::default() });
        }
        let live = if args.over_cluster {
            Some(args.cluster.connect().await?)
        } else {
            args.cluster.reject_server_flags("--over-cluster lays the manifests over that cluster")?;
            None
        };

        let Repository { mut objects, locations, problems, notes } =
            block_in_place(|| Repository::read(&paths, &args.exclude))?;
        // A commit may change no manifest, and pre-commit passes its files all the same.
        let may_be_empty = !args.cluster.has_files() && paths.iter().all(|path| path.is_file());
        let has_error =
            problems.iter().flat_map(|file| &file.entries).any(|entry| entry.outcome() == FindingResult::Error);
        if objects.is_empty() && !has_error && !may_be_empty {
            let skipped = problems.iter().flat_map(|file| &file.entries).map(Entry::explanation).chain(notes);
            let lines =
                std::iter::once("the input holds no Kubernetes object, so there is nothing to check".to_owned());
            bail!("{}", Vec::from_iter(lines.chain(skipped)).join("\n"));
        }
        if let Some(default) = namespace.or(live.as_ref().map(|live| live.default_namespace.as_str())) {
            objects.iter_mut().for_each(|object| apply_default_namespace(default, object));
        }

        let memory = MemoryCluster::new(clock.clone());
        let mut cluster: Arc<dyn Writer> = Arc::new(memory.clone());
        if let Some(live) = live {
            resolve_custom_kinds(&memory, &*live.source, &objects).await?;
            let overlay = Overlay::new(memory.clone(), live.source);
            cluster = Arc::new(overlay.with_home_namespace(args.cluster.namespace.clone()));
        }
        let mut audit = Audit { notes, ..Audit::default() };
        let manifests = block_in_place(|| admit(memory, objects, locations, namespace, &mut audit))?;
        audit.subjects.extend(problems);
        Ok(Self { cluster, is_live: args.over_cluster, manifests: Some(manifests), audit })
    }

    /// The files that hold manifests, or may.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.audit.subjects.iter().filter_map(|subject| Some(Path::new(&*subject.location.as_ref()?.origin.file)))
    }
}

/// Stores the objects, and adds a subject for each, with the reasons for which an API server would refuse it.
///
/// Objects outside `namespace` are there for lookups only.
fn admit(
    memory: MemoryCluster,
    objects: Vec<Manifest>,
    locations: Vec<Location>,
    namespace: Option<&str>,
    audit: &mut Audit,
) -> Result<ManifestInput> {
    let mut candidates = Vec::new();
    let mut without_schema = BTreeMap::<Kind, usize>::new();
    let (mut inside, mut outside) = (0, 0);
    for ((admitted, manifest), location) in memory.admit(objects.clone()).into_iter().zip(objects).zip(locations) {
        let mut subject = Subject { location: Some(location), ..Subject::default() };
        for problem in admitted.problems {
            let mut entry = Entry::of_host(problem.rule, FindingResult::Error, &problem.message);
            entry.result.finding.field = problem.field;
            if admitted.object.is_none() {
                entry = entry.with_digest_of(manifest.body().unwrap_or_default().to_string());
            }
            subject.entries.push(entry);
        }
        let Some(object) = admitted.object else {
            subject.object = written_name(&manifest);
            audit.subjects.push(subject);
            continue;
        };
        if !memory.contains(&object.resource.kind, &object.key) {
            memory.store(&object)?;
        }
        match (namespace, object.key.namespace()) {
            (Some(checked), Some(own)) if checked != own => {
                outside += 1;
                continue;
            }
            (_, own) => inside += usize::from(own.is_some()),
        }
        if !admitted.has_schema {
            *without_schema.entry(admitted.kind.clone()).or_default() += 1;
        }
        subject.object = Some(ObjectName { kind: admitted.kind, key: object.key.clone() });
        candidates.push(Candidate { object, subject: audit.subjects.len() });
        audit.subjects.push(subject);
    }
    let file = |index: usize| audit.subjects[index].location.as_ref().map_or("", |location| &location.origin.file);
    let rounds = rounds::plan(candidates.into_iter().map(|candidate| {
        let file = Path::new(file(candidate.subject));
        (candidate, file)
    }));

    let mut skip = |rule, message: String| {
        audit.subjects.push(Subject::of(None, Entry::of_host(rule, FindingResult::Skip, &message)));
    };
    if let Some(namespace) = namespace.filter(|_| outside > 0) {
        ensure!(inside > 0, "the input holds no object in the namespace {namespace}, so there is nothing to check");
        let message =
            format!("{outside} of the objects are not checked, since they are outside the namespace {namespace}");
        skip("other-namespace", message);
    }
    for (kind, count) in without_schema {
        let objects = counted(count, "object");
        skip("no-schema", format!("{kind} has no schema among the inputs, so {objects} got no defaults or validation"));
    }
    Ok(ManifestInput { memory, rounds, has_unchecked: outside > 0 })
}

/// The name of an object that cannot be stored, as its manifest has it.
fn written_name(manifest: &Manifest) -> Option<ObjectName> {
    let metadata = &manifest.body().ok()?["metadata"];
    let key = ObjectKey::new(metadata["namespace"].as_str(), metadata["name"].as_str()?);
    Some(ObjectName { kind: manifest.kind.clone(), key })
}

/// Puts an object that names no namespace in `namespace`, as kubectl does.
fn apply_default_namespace(namespace: &str, object: &mut Manifest) {
    // Admission reports an object that cannot be read.
    let Ok(mut body) = object.body() else { return };
    let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    let own = metadata.entry("namespace").or_insert(Value::Null);
    if own.is_null() || *own == "" {
        *own = namespace.into();
        object.set_body(&body);
    }
}

/// A namespace that does not exist has no objects, and so would pass.
async fn refuse_missing_namespace(cluster: &dyn Writer, namespace: Option<&str>) -> Result<()> {
    let Some(name) = namespace else { return Ok(()) };
    let namespaces = cluster.resolve(&Kind::new("v1", "Namespace")?).await?;
    match cluster.get(&namespaces, &ObjectKey::new(None, name), &Projection::default()).await {
        Ok(None) => bail!("the cluster has no namespace {name}, so there is nothing to check"),
        // A user whose rights end at one namespace cannot list objects in a mistyped one either.
        Err(error) if error.reason != Reason::Denied => Err(error.into()),
        _ => Ok(()),
    }
}

/// Only the cluster knows whether a custom kind has namespaces.
async fn resolve_custom_kinds(memory: &MemoryCluster, live: &dyn Writer, objects: &[Manifest]) -> Result<()> {
    let kinds: BTreeSet<_> = objects.iter().map(|object| &object.kind).collect();
    for kind in kinds.into_iter().filter(|kind| Resource::built_in(kind).is_none()) {
        match live.resolve(kind).await {
            Err(error) if error.reason == Reason::NotFound => {}
            resolved => memory.serve(Resource::clone(&*resolved?)),
        }
    }
    Ok(())
}
