use std::sync::Arc;

use kubehook_cluster::manifests::{Manifest, Manifests};
use kubehook_cluster::{
    Action, Admitted, Clock, Kind, MemoryCluster, Object, ObjectKey, Projection, Reason, Source, SourceError, Write,
    Writer, yaml,
};
use serde_json::{Value, json};

const DEFINITION: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: tools.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Tool, plural: tools}
  conversion: {strategy: None}
  versions:
    - {name: v2}
    - {name: v0, served: false}
    - name: v1
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                sizes: {type: array, items: {type: object, properties: {width: {type: integer, default: 1}}}}
                free: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
";

fn cluster() -> MemoryCluster {
    MemoryCluster::new(Clock::simulated(std::time::UNIX_EPOCH, 0))
}

fn manifests(text: &str) -> Vec<Manifest> {
    let mut manifests = Manifests::default();
    manifests.read_bytes("f.yaml", text.as_bytes()).unwrap();
    manifests.objects
}

/// An object named `a`, from `API_VERSION KIND` and its other fields.
fn object(kind: &str, fields: &str) -> String {
    let (api_version, kind) = kind.split_once(' ').unwrap();
    format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: a}}, {fields}}}\n")
}

fn admit_last(text: &str) -> Admitted {
    cluster().admit(manifests(text)).pop().unwrap()
}

fn problems(admitted: &Admitted) -> Vec<String> {
    let field = |field: &Option<kubehook_cluster::Pointer>| field.as_ref().map(ToString::to_string).unwrap_or_default();
    admitted.problems.iter().map(|it| format!("{} {}: {}", it.rule, field(&it.field), it.message)).collect()
}

fn kind(text: &str) -> Kind {
    text.split_once(' ').map(|(api_version, name)| Kind::new(api_version, name)).unwrap().unwrap()
}

async fn get(cluster: &MemoryCluster, of: &str, projection: &Projection) -> Result<Value, SourceError> {
    let resource = cluster.resolve(&kind(of)).await?;
    Ok(cluster.get(&resource, &ObjectKey::new(Some("default"), "a"), projection).await?.unwrap().parse().unwrap())
}

async fn write(
    cluster: &MemoryCluster,
    of: &str,
    manager: &str,
    action: fn(Value) -> Action,
    body: &str,
) -> Result<Object, SourceError> {
    let resource = cluster.resolve(&kind(of)).await?;
    let action = action(yaml::documents(body).unwrap().remove(0));
    Ok(cluster.write(&Write::new(resource, ObjectKey::new(Some("default"), "a"), action, manager)).await?.unwrap())
}

fn apply(body: Value) -> Action {
    Action::Apply { body, force: false }
}

#[test]
fn each_unknown_field_and_wrong_type_is_reported_with_its_path_and_the_object_stays() {
    let admitted = admit_last(
        "{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {v: 1}}, status: {phase: []}, spec: {hostPID: hunter2,
          containers: [{name: a, imagee: a, ports: [{containerPort: 3000000000}], resources: {limits: {cpu: hunter2}}}]}}",
    );
    assert_eq!(
        problems(&admitted),
        [
            "wrong-type /metadata/labels/v: metadata.labels.v must be a string; put the value in quotes",
            "unknown-field /spec/containers/0/imagee: unknown field spec.containers[0].imagee; did you mean image?",
            "wrong-type /spec/containers/0/ports/0/containerPort: spec.containers[0].ports[0].containerPort must be a 32-bit integer",
            "wrong-type /spec/containers/0/resources/limits/cpu: spec.containers[0].resources.limits.cpu must be a quantity, such as 250m or 1.5Gi",
            "wrong-type /spec/hostPID: spec.hostPID must be true or false, not a string",
            "wrong-type /status/phase: status.phase must be a string, not a list",
        ]
    );
    assert!(admitted.has_schema && admitted.object.unwrap().json.contains(r#""imagee":"a""#));

    let many: String = (0..30).map(|index| format!("f{index}: 1, ")).collect();
    assert_eq!(admit_last(&object("v1 ConfigMap", &many)).problems.len(), 20);
}

#[test]
fn a_definition_gives_its_kind_a_schema() {
    let tool = object("example.com/v1 Tool", "spec: {sizes: [{}, {widht: 2}, null], free: {a: 1}}");
    let admitted = admit_last(&format!("{DEFINITION}{tool}"));
    assert_eq!(
        problems(&admitted),
        [
            "unknown-field /spec/sizes/1/widht: unknown field spec.sizes[1].widht; did you mean width?",
            "wrong-type /spec/sizes/2: spec.sizes[2] must be a map, not null",
        ]
    );
    assert!(admitted.object.unwrap().json.contains(r#""sizes":[{"width":1},"#));
}

#[test]
fn defaults_cannot_multiply_an_object() {
    let definition =
        DEFINITION.replace("type: integer, default: 1", &format!("type: string, default: {}", "x".repeat(100_000)));
    let tool = object("example.com/v1 Tool", &format!("spec: {{sizes: [{}]}}", "{},".repeat(100)));
    let admitted = admit_last(&format!("{definition}{tool}"));
    assert_eq!(problems(&admitted), ["invalid-object : its defaults are larger than the limit of 1536 KiB"]);
    assert!(admitted.object.is_none());
}

#[test]
fn a_kind_that_no_cluster_serves_is_a_problem_and_any_other_is_guessed() {
    for (kind, advice) in [
        ("extensions/v1beta1 Ingress", "; use networking.k8s.io/v1"),
        ("batch/v1beta1 CronJob", "; use batch/v1"),
        ("autoscaling/v2beta2 HorizontalPodAutoscaler", "; use autoscaling/v2"),
        ("policy/v1beta1 PodSecurityPolicy", "; Pod Security Admission replaces it"),
        ("v1 Deployment", "; use apps/v1"),
        ("app/v1 Deployment", "; use apps/v1"),
        ("networking.k8.io/v1 Ingress", "; use networking.k8s.io/v1"),
        ("rbac.authorization/v1 Role", "; use rbac.authorization.k8s.io/v1"),
        ("apps/v1 Deploymnet", "; did you mean apps/v1 Deployment?"),
        ("v1 pod", "; did you mean v1 Pod?"),
        ("example.com/v0 Tool", "; use example.com/v1 or example.com/v2"),
        ("example.com/v1 Tol", "; did you mean example.com/v2 Tool?"),
    ] {
        let admitted = admit_last(&format!("{DEFINITION}{}", object(kind, "")));
        let [problem] = &problems(&admitted)[..] else { panic!("{kind}") };
        assert!(
            problem.starts_with("unknown-kind") && problem.ends_with(advice) && admitted.object.is_none(),
            "{problem}"
        );
    }
    for kind in
        ["gateway.networking.k8s.io/v1 Gateway", "serving.knative.dev/v1 Service", "apps.kruise.io/v1beta1 StatefulSet"]
    {
        let admitted = admit_last(&object(kind, "anything: 1"));
        assert!(admitted.problems.is_empty() && admitted.object.is_some() && !admitted.has_schema, "{kind}");
    }
}

#[test]
fn many_manifests_keep_their_order_and_their_generated_names() {
    let text = "---\n{apiVersion: v1, kind: Pod, metadata: {generateName: a-}}\n".repeat(1200);
    let names = cluster().admit(manifests(&text)).into_iter().map(|it| it.object.unwrap().key.name().to_owned());
    assert!(names.eq((1..=1200).map(|serial| format!("a-{serial:05}"))));
}

#[test]
fn a_stored_manifest_equals_the_same_object_applied() {
    let text = object("apps/v1 Deployment", "spec: {template: {}}");
    let admitting = cluster();
    let storable = admitting.admit(manifests(&text)).remove(0).object.unwrap();
    let applied = cluster().apply(yaml::documents(&text).unwrap().remove(0)).unwrap();
    for _ in 0..2 {
        let stored = admitting.store(&storable).unwrap();
        assert_eq!(stored.json(), applied.json());
        assert!(Arc::ptr_eq(stored.resource(), &storable.resource));
    }
}

#[test]
fn following_files_notes_guesses_and_problems() {
    let files = [
        object("a.example.com/v1 Odd", ""),
        object("v1 Service", "spec: {prots: []}"),
        object("batch/v1beta1 CronJob", ""),
    ];
    let notes = cluster().replace_all(manifests(&files.join("---\n"))).unwrap();
    assert!(notes[0].starts_with("f.yaml:1: reading a.example.com/v1 Odd as the resource odds"), "{notes:?}");
    assert_eq!(
        notes[1..],
        [
            "f.yaml:3: an API server would refuse Service default/a: unknown field spec.prots; did you mean ports?",
            "f.yaml:5: skipping the CronJob: Kubernetes does not serve batch/v1beta1 CronJob; use batch/v1",
        ]
    );
}

#[tokio::test]
async fn another_version_is_converted_or_refused() {
    let whole = Projection::default();
    let cluster = cluster();
    let load = |text: &str| cluster.replace_all(manifests(text)).unwrap();
    let v1 = "autoscaling/v1 HorizontalPodAutoscaler";
    let v2 = "autoscaling/v2 HorizontalPodAutoscaler";
    load(&object(v1, "spec: {maxReplicas: 3, targetCPUUtilizationPercentage: 70}"));
    let metric = json!({"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 70}}});
    assert_eq!(
        get(&cluster, v2, &whole).await.unwrap()["spec"],
        json!({"minReplicas": 1, "maxReplicas": 3, "metrics": [metric]})
    );
    write(&cluster, v2, "own", Action::Merge, "spec: {maxReplicas: 4}").await.unwrap();
    let spec = json!({"minReplicas": 1, "maxReplicas": 4, "targetCPUUtilizationPercentage": 70});
    assert_eq!(get(&cluster, v1, &whole).await.unwrap()["spec"], spec);
    write(&cluster, v2, "own", Action::Merge, "spec: {behavior: {}}").await.unwrap();
    assert!(get(&cluster, v1, &whole).await.unwrap_err().message.starts_with("cannot convert"));

    let tool = object("example.com/v1 Tool", "");
    load(&format!("{DEFINITION}{tool}"));
    assert_eq!(get(&cluster, "example.com/v2 Tool", &whole).await.unwrap()["apiVersion"], "example.com/v2");
    load(&format!("{}{tool}", DEFINITION.replace("strategy: None", "strategy: Webhook")));
    assert!(get(&cluster, "example.com/v2 Tool", &whole).await.unwrap_err().message.contains("webhook"));
    assert!(get(&cluster, "example.com/v2 Tool", &Projection::metadata_only()).await.is_ok());
}

#[tokio::test]
async fn a_write_is_refused_only_for_the_problems_that_it_brings() {
    let cluster = cluster();
    cluster.skip_validation_for("test");
    write(&cluster, "v1 Service", "test", apply, "spec: {ports: [{port: 1, odd: 1}]}").await.unwrap();
    write(&cluster, "v1 Service", "own", Action::Strategic, "spec: {ports: [{port: 2}]}").await.unwrap();
    for (patch, problem) in [
        ("spec: {prots: []}", "unknown field spec.prots; did you mean ports?"),
        ("spec: {ports: [{port: '1'}]}", "spec.ports[0].port must be a 32-bit integer, not a string"),
    ] {
        let error = write(&cluster, "v1 Service", "own", Action::Merge, patch).await.unwrap_err();
        assert_eq!(error, SourceError::new(Reason::Invalid, format!("Service default/a is invalid: {problem}")));
    }
}

#[tokio::test]
async fn no_manager_owns_a_default() {
    let cluster = cluster();
    let send = async |manager, spec: &str| {
        write(&cluster, "apps/v1 Deployment", manager, apply, &format!("spec: {spec}")).await
    };
    let template = |more: &str| format!("{{template: {{spec: {{containers: [{{name: a, image: a, {more}}}]}}}}}}");
    let with_probe = template("resources: {limits: {cpu: 0.5}}, livenessProbe: {httpGet: {port: 80}}");
    let first = send("own", &with_probe).await.unwrap();
    assert!(send("own", &with_probe).await.unwrap().is_same_version(&first));

    send("other", "{replicas: 3, revisionHistoryLimit: 10}").await.unwrap();
    assert_eq!(send("third", "{revisionHistoryLimit: 2}").await.unwrap_err().reason, Reason::Conflict);
    let last = send("own", &template("")).await.unwrap();
    assert_eq!(last.generation(), Some(3));
    assert!(last.json().contains(r#""replicas":3"#) && !last.json().contains("Probe") && !last.json().contains("500m"));
}

#[tokio::test]
async fn editing_a_file_does_not_reset_a_plugins_write_to_its_default() {
    let cluster = cluster();
    let load = |spec: &str| cluster.replace_all(manifests(&object("apps/v1 Deployment", spec))).unwrap();
    load("spec: {}");
    write(&cluster, "apps/v1 Deployment", "own", apply, "spec: {replicas: 5}").await.unwrap();
    load("spec: {paused: true}");
    let spec = get(&cluster, "apps/v1 Deployment", &Projection::default()).await.unwrap()["spec"].take();
    assert_eq!([&spec["replicas"], &spec["paused"]], [&json!(5), &json!(true)]);
}
