use super::installation::{Installation, example};
use super::webhook::{PATH, Webhook};
use super::{notify, reloader};

/// `hunter2` in base64.
const PASSWORD: &str = "aHVudGVyMg==";

#[test]
fn a_dry_run_of_all_four_shows_their_work_and_changes_nothing() {
    let webhook = Webhook::start(&[]);
    let mut plugins = Vec::from(["mirror", "reloader", "ttl"].map(|name| (name, example(name))));
    plugins.push(("notify", webhook.settings()));
    let site = Installation::new(&["kubehook", "platform", "shop"], &plugins);
    site.apply(&webhook.secret());
    site.apply(&format!(
        "{{apiVersion: v1, kind: Secret, data: {{password: {PASSWORD}}}, metadata: {{namespace: platform,
          name: registry, annotations: {{mirror.kubehook.io/to: kubernetes.io/metadata.name=shop}}}}}}"
    ));
    site.apply(&reloader::workload("Deployment"));
    site.kubectl(r#"-n shop annotate deployment web reloader.kubehook.io/baseline={"ConfigMap/settings":"earlier"}"#);
    site.kubectl("-n shop create configmap settings --from-literal=mode=a");
    site.kubectl("-n shop create configmap scratch");
    site.kubectl("-n shop annotate configmap scratch ttl.kubehook.io/at=2020-01-01T00:00:00Z");
    notify::crash(&site, "web");

    let everything = || {
        ["kubehook", "platform", "shop"]
            .map(|name| site.kubectl(&format!("-n {name} get all,configmaps,secrets,events -o yaml")))
    };
    let before = everything();
    let ended = site.run("--dry-run --once").wait().expect(0, &[]);
    assert_eq!(everything(), before);
    assert_eq!(webhook.received(0), []);

    let expected: [(String, &[&str]); 5] = [
        ("`mirror` would create Secret shop/registry".to_owned(), &["+  password: \"***\"", "from: platform/registry"]),
        (
            "`reloader` would patch Deployment shop/web".to_owned(),
            &["earlier", "+        reloader.kubehook.io/rolls: \"1\""],
        ),
        ("`reloader` would create Event shop/web-".to_owned(), &["+reason: Rolled"]),
        ("`ttl` would delete ConfigMap shop/scratch".to_owned(), &[]),
        (format!("`notify` would POST {}/***", webhook.origin), &["Pod shop/web is crash-looping"]),
    ];
    let reports: Vec<&str> = ended.stdout.split("# dry run: plugin ").skip(1).collect();
    for (heading, lines) in &expected {
        let is_shown = |report: &&str| report.starts_with(heading) && lines.iter().all(|line| report.contains(line));
        assert!(reports.iter().any(is_shown), "{heading} with {lines:?} is not in:\n{}", ended.stdout);
    }
    assert_eq!(reports.len(), expected.len(), "{}", ended.stdout);
    for secret in [PASSWORD, "hunter2", PATH] {
        assert!(!ended.stdout.contains(secret) && !ended.log.contains(secret), "{secret} is shown");
    }
}
