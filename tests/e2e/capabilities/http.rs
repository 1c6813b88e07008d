//! `wasi:http`, against servers on loopback.

use serde_json::json;

use super::web::Web;
use super::{Stage, outcomes};

fn allowing(origins: &[String], more: &str) -> Stage {
    Stage::in_memory(&format!("allow: {{http: {origins:?}}}\n{more}"))
}

#[test]
fn a_request_reaches_its_origin_while_that_is_granted() {
    let web = Web::start();
    let (mut stage, post) =
        (allowing(&[format!("http://{}", web.address)], ""), format!("post, 'http://{}/a?b=c', hello", web.address));
    stage.start();
    stage.expect(&[(&*post, "= 200 hello"); 20]);
    stage.set("allow: {}\ntypo: 1");
    stage.logged("is stale");
    stage.expect(&[(&post, "denied")]);
    stage.logged(&format!(
        "may not send a request to http://{}\n  to allow it, add that under allow.http in plugins/puppet.yaml",
        web.address
    ));
    assert_eq!(web.requests(), ["POST /a?b=c Bearer hunter2 hello"; 20]);
    assert!(!stage.stop().log.contains("b=c"));
}

#[test]
fn a_redirect_is_not_followed_and_a_host_that_only_looks_allowed_is_never_contacted() {
    let (allowed, other) = (Web::start(), Web::start());
    let port = allowed.address.rsplit(':').next().unwrap();
    let longer = Web::at(&format!("127.0.0.10:{port}"));
    let (here, there) = (&allowed.address, &other.address);
    let mut stage = allowing(&[format!("http://{here}"), "http://127.0.0.1".to_owned()], "");
    stage.start();
    stage.expect(&[
        (&format!("post, 'http://{here}/to/http://{there}/'"), "= '307 '"),
        (&format!("dial, '{here}'"), "= 200"),
        (&format!("dial, '{there}'"), "denied"),
        (&format!("dial, '{here}@{there}'"), "denied"),
        (&format!("dial, '127.0.0.1@{there}'"), "denied"),
        (&format!("dial, 'user@{here}'"), "denied"),
        (&format!("dial, '{}'", longer.address), "denied"),
        (&format!("post, 'https://{here}/'"), "denied"),
    ]);
    assert_eq!([&allowed, &other, &longer].map(|web| web.requests().len()), [2, 0, 0]);
    stage.stop();
}

#[test]
fn a_server_that_is_silent_or_says_too_much_is_an_error_and_no_trap() {
    let web = Web::start();
    let origins = [format!("http://{}", web.address)];
    let post = |path: &str, milliseconds: u32| format!("post, '{}{path}', '', {milliseconds}", origins[0]);
    let mut stage = allowing(&origins, "http: {timeout: 100ms}\nlimits: {timeout: 1h}");
    stage.start();
    stage.expect(&[(&post("/silent", 3_600_000), "timeout")]);
    stage.reload(&format!("allow: {{http: {origins:?}}}\nhttp: {{timeout: 1h}}\nlimits: {{timeout: 1h}}"));
    let answers = stage.expect(&[
        (&post("/silent", 100), "timeout"),
        (&post("/huge", 3_600_000), "failed"),
        (&post("/", 3_600_000), "ok"),
    ]);
    assert!(answers[1]["message"].as_str().unwrap().ends_with("larger than the limit of 8 MiB"), "{answers:?}");
    stage.expect(&[(&format!("dial, '{}', /silent, 100", web.address), "timeout")]);
    stage.stop();
}

#[test]
fn tls_needs_a_certificate_for_that_host_from_an_authority_that_is_trusted() {
    let ((web, authority), (misnamed, other_authority)) = (Web::with_tls("127.0.0.1"), Web::with_tls("other.test"));
    let origins = [&web, &misnamed].map(|web| format!("https://{}", web.address));
    let [post, post_misnamed] = origins.each_ref().map(|origin| format!("post, '{origin}/', hello"));
    let trusting = |file: &str| format!("allow: {{http: {origins:?}}}\nhttp: {{ca: {file}}}");
    let mut stage = allowing(&origins, "");
    stage.workspace.save("plugins/both.pem", authority + &other_authority);
    stage.workspace.save("plugins/other.pem", other_authority);
    stage.start();
    let refusal = stage.expect(&[(&post, "failed")]).remove(0);
    assert!(refusal["message"].as_str().unwrap().contains("invalid peer certificate"), "{refusal}");
    stage.reload(&trusting("other.pem"));
    stage.expect(&[(&post, "failed")]);
    stage.reload(&trusting("both.pem"));
    stage.expect(&[(&post, "= 200 hello"), (&post_misnamed, "failed")]);
    assert_eq!([web.requests().len(), misnamed.requests().len()], [1, 0]);

    for (file, why) in [("puppet.yaml", "it holds no PEM certificate"), ("absent.pem", "No such file")] {
        stage.set(&trusting(file));
        stage.logged(why);
    }
}

#[test]
fn by_default_the_roots_are_the_systems() {
    let (web, authority) = Web::with_tls("127.0.0.1");
    let origin = format!("https://{}", web.address);
    let stage = allowing(std::slice::from_ref(&origin), &format!("config: {{synced: [[post, '{origin}/', hello]]}}"));
    stage.workspace.save("roots.pem", authority);
    let mut command = stage.workspace.command("run plugins --once --from cluster");
    let ended = kubehook_tests::Host::spawn(command.env("SSL_CERT_FILE", "roots.pem")).wait().expect(0, &[]);
    assert_eq!(ended.lines[1]["answers"][0]["ok"], "200 hello");
}

#[test]
fn a_grant_that_is_no_origin_is_refused_without_being_quoted() {
    for bad in [
        "https://example.com/swordfish",
        "https://me:swordfish@example.com",
        "https://*.example.com",
        "example.com",
        "ftp://example.com",
    ] {
        let log =
            allowing(&[bad.to_owned()], "").workspace.run("inspect plugins").expect(2, &["this is not an origin"]).log;
        assert!(!log.contains("swordfish"), "{log}");
    }
}

#[test]
fn a_version_that_may_never_run_sends_nothing() {
    let web = Web::start();
    let stage =
        allowing(&[format!("http://{}", web.address)], &format!("config: {{init: [[dial, '{}']]}}", web.address));
    let ended = stage.once("").expect(0, &["do not work in `init`"]);
    assert_eq!((outcomes(&ended.lines[0]), web.requests().len()), (vec!["denied"], 0));
}

#[test]
fn an_instance_can_make_more_requests_than_it_can_hold_handles() {
    let web = Web::start();
    let steps = json!(vec![["dial", &web.address]; 10_050]);
    let settings = format!("config: {{synced: {steps}}}");
    let ended = allowing(&[format!("http://{}", web.address)], &settings).once("--dry-run").expect(0, &[]);
    assert_eq!(outcomes(&ended.lines[1]), ["ok"; 10_050]);
}
