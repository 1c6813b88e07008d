use serde_json::json;

use super::installation::Installation;
use super::webhook::{PATH, Webhook};

/// Makes a Pod in `shop` whose container is backing off.
pub fn crash(site: &Installation, name: &str) {
    let pod = json!({"metadata": {"name": name}, "spec": {"containers": [{"name": "app", "image": "app"}]}});
    site.api.send("POST", "/api/v1/namespaces/shop/pods", &pod);
    let status = json!({"status": {"containerStatuses": [{
        "name": "app", "image": "app", "imageID": "", "ready": false, "restartCount": 4,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}},
    }]}});
    site.api.send("PATCH", &format!("/api/v1/namespaces/shop/pods/{name}/status"), &status);
}

fn fail_job(site: &Installation, name: &str, message: &str) {
    site.kubectl(&format!("-n shop create job {name} --image=app"));
    let conditions = ["FailureTarget", "Failed"]
        .map(|kind| json!({"type": kind, "status": "True", "reason": "BackoffLimitExceeded", "message": message}));
    let status = json!({"status": {"startTime": "2020-01-01T00:00:00Z", "conditions": conditions}});
    site.api.send("PATCH", &format!("/apis/batch/v1/namespaces/shop/jobs/{name}/status"), &status);
}

#[test]
fn trouble_is_posted_until_it_is_taken_and_the_url_stays_out_of_the_log() {
    let webhook = Webhook::start(&[503]);
    let site = Installation::new(&["kubehook", "shop"], &[("notify", webhook.settings())]);
    site.apply(&webhook.secret());
    let host = site.run("");
    host.logged("plugin `notify` started");

    crash(&site, "web");
    webhook.received(2);
    fail_job(&site, "backup", "ask <!channel> & co");
    let post = |text: &str| (format!("POST {PATH} HTTP/1.1"), json!({"text": text, "mrkdwn": false}));
    let crashed = post("Pod shop/web is crash-looping: container app, exit code 137 (OOMKilled), restart count 4");
    let failed = post("Job shop/backup failed (BackoffLimitExceeded): ask &lt;!channel&gt; &amp; co");
    assert_eq!(webhook.received(3), [crashed.clone(), crashed, failed]);

    let ended = host.stop().expect(0, &[&format!("{} answered 503", webhook.origin)]);
    assert!(!ended.log.contains(PATH), "{}", ended.log);
}
