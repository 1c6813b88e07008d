//! Submits generated objects to the API server as dry runs, and requires its verdicts and messages from `check`.

use std::collections::{BTreeMap, BTreeSet};

use kubehook_tests::{Api, Cluster, Workspace, eventually};
use serde::Deserialize;
use serde_json::{Value, json};

use super::cases::{self, Case};
use super::objects::{self, Generator, Resource, WIDGET_GROUP};

pub const EVERY_KIND: &str = "allow: {kubernetes: [{apiVersion: '*', kind: '*', verbs: [list, watch]}]}";
const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1";

/// What the API server says of one object.
#[derive(Debug)]
struct Answer {
    refusal: Option<String>,
    warnings: BTreeSet<String>,
}

#[derive(Debug, Deserialize)]
struct Finding {
    resource: Value,
    result: String,
    message: String,
}

/// `CEL_OBJECTS` is the number of generated objects for each policy and kind.
#[test]
fn check_gives_the_verdicts_and_messages_of_the_api_server() {
    let setting = |name, default| std::env::var(name).map_or(default, |text: String| text.parse().unwrap());
    let cases = cases::all(setting("CEL_SEED", 22), setting("CEL_OBJECTS", 9) as usize);
    assert!(cases.len() >= 60);
    let cluster = Cluster::start();
    let api = cluster.api();
    let mut manifests = install(&api, &cases);
    manifests.extend(cases.iter().flat_map(|case| &case.objects).map(|(_, object)| object.clone()));
    let findings = check(&manifests);

    let mut disagreements = Vec::new();
    let mut requests = 0;
    for case in &cases {
        let mut has_warned = false;
        for (resource, object) in &case.objects {
            let answer = submit(&api, resource, object);
            let found = findings.get(object["metadata"]["name"].as_str().unwrap()).map_or(&[][..], Vec::as_slice);
            has_warned |= !answer.warnings.is_empty() || answer.refusal.is_some();
            disagreements.extend(disagreement(&answer, found).map(|how| format!("{how}\n  on {object}")));
            requests += 1;
        }
        disagreements.extend((!has_warned).then(|| format!("no object breaks {}", case.name)));
    }
    println!("{} policies, {requests} requests", cases.len());
    assert!(disagreements.is_empty(), "{} disagreements:\n{}", disagreements.len(), disagreements.join("\n"));
}

/// Puts the policies in force, and returns all that it has created.
fn install(api: &Api, cases: &[Case]) -> Vec<Value> {
    api.install_widgets(WIDGET_GROUP);
    let mut created = objects::surroundings();
    for object in &created {
        api.send("POST", &objects::resource(object["kind"].as_str().unwrap()).path(object), object);
    }
    created.push(api.get(&format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.{WIDGET_GROUP}")));

    let spec = json!({"for": "ConfigMap", "validations": [{"expression": "false"}]});
    let last = cases::case("last".to_owned(), spec.as_object().unwrap().clone(), &mut Generator::new(0), 1);
    for case in cases.iter().chain([&last]) {
        api.send("POST", &format!("{ADMISSION}/validatingadmissionpolicies"), &case.policy);
        for binding in &case.bindings {
            api.send("POST", &format!("{ADMISSION}/validatingadmissionpolicybindings"), binding);
        }
        created.extend(case.bindings.iter().chain([&case.policy]).cloned());
    }
    let (resource, object) = &last.objects[0];
    eventually("the last binding is in force", || submit(api, resource, object).warnings.pop_first());
    created
}

/// The findings on each object but the policies, by its name.
fn check(manifests: &[Value]) -> BTreeMap<String, Vec<Finding>> {
    let workspace = Workspace::with("cel", EVERY_KIND);
    workspace.save("all.json", manifests.iter().map(|object| format!("{object}\n")).collect::<String>());
    let output = workspace.run("check plugins -o json -f all.json").expect(1, &[]).stdout;
    let mut findings = BTreeMap::<_, Vec<_>>::new();
    for finding in serde_json::from_str::<Vec<Finding>>(&output).unwrap() {
        if finding.resource["kind"].as_str().is_none_or(|kind| kind.starts_with("ValidatingAdmissionPolicy")) {
            assert_eq!(finding.result, "skip", "{finding:?}");
        }
        findings.entry(finding.resource["name"].as_str().unwrap_or_default().to_owned()).or_default().push(finding);
    }
    findings
}

fn submit(api: &Api, resource: &Resource, object: &Value) -> Answer {
    let (body, warnings) = api.post_with_warnings(&format!("{}?dryRun=All", resource.path(object)), object);
    let refusal = (body["kind"] == "Status").then(|| {
        let message = body["message"].as_str().unwrap();
        let denial = message.split_once(" denied request: ");
        denial.unwrap_or_else(|| panic!("refused for another cause: {message}\n{object}")).1.to_owned()
    });
    let of_policy = |warning: &String| Some(warning.split_once(".warn': ")?.1.to_owned());
    Answer { refusal, warnings: warnings.iter().filter_map(of_policy).collect() }
}

fn disagreement(answer: &Answer, findings: &[Finding]) -> Option<String> {
    let messages = |is_counted: fn(&Finding) -> bool| {
        BTreeSet::from_iter(
            findings.iter().filter(|finding| is_counted(finding)).map(|finding| finding.message.clone()),
        )
    };
    let refusals = messages(|finding| finding.result == "fail" || finding.result == "error");
    let warnings = messages(|finding| finding.result == "warn");
    if warnings != answer.warnings {
        let only =
            |left: &BTreeSet<String>, right| Vec::from_iter(left.difference(right).cloned()).join("\n          ");
        return Some(format!(
            "server:   {}\nkubehook: {}",
            only(&answer.warnings, &warnings),
            only(&warnings, &answer.warnings)
        ));
    }
    let agrees = answer.refusal.as_ref().map_or(refusals.is_empty(), |message| refusals.contains(message));
    (!agrees).then(|| format!("the server refuses with {:?}, and kubehook with {refusals:?}", answer.refusal))
}
