//! Each way to authenticate, and impersonation.

use serde_json::{Value, json};

use super::super::lab::{EXEC_V1, exec_credential, exec_login, save_script};
use super::super::pki::{Pair, authority, expired, named};
use super::{ADMIN, Case, FAILS, base64, compare};

const EXEC_V1BETA1: &str = "client.authentication.k8s.io/v1beta1";

fn token_file(case: &mut Case, content: &str) {
    case.save("etc/token", content.replace("TOKEN", &case.lab.admin_token()));
    case.user = json!({"tokenFile": "token"});
}

fn alice(case: &Case) -> Pair {
    case.lab.authority.issue(named("alice"))
}

fn present(case: &mut Case, pair: &Pair) {
    case.user = json!({"client-certificate-data": base64(&pair.certificate), "client-key-data": base64(&pair.key)});
}

fn present_files(case: &mut Case, certificate: &str, key: &str) {
    case.save("etc/pki/crt", certificate);
    case.save("etc/pki/key", key);
    case.user = json!({"client-certificate": "pki/crt", "client-key": "pki/key"});
}

/// Has the command print `output`, if `condition` holds in its shell.
fn log_in(case: &mut Case, condition: &str, output: impl ToString) {
    case.save("etc/output", output.to_string().replace("TOKEN", &case.lab.admin_token()));
    save_script(&case.workspace, "etc/login", &format!("{condition} && cat etc/output"));
    case.user = json!({"exec": exec_login()});
}

fn admin_credential() -> Value {
    exec_credential(json!({"token": "TOKEN"}))
}

fn info_has(text: &str) -> String {
    format!(r#"echo "$KUBERNETES_EXEC_INFO" | grep -q '{text}'"#)
}

#[test]
fn tokens_and_passwords_count_as_for_kubectl() {
    compare(&[
        ("a wrong token", FAILS, &|case| case.user["token"] = json!("hunter2")),
        ("a token that ends in a newline", FAILS, &|case| case.user["token"] = (case.lab.admin_token() + "\n").into()),
        ("a token file with white space", ADMIN, &|case| token_file(case, " TOKEN\r\n")),
        ("an empty token file", FAILS, &|case| token_file(case, "\n")),
        ("a missing token file", FAILS, &|case| case.user = json!({"tokenFile": "gone"})),
        ("a stale token beside a file", ADMIN, &|case| {
            token_file(case, "TOKEN");
            case.user["token"] = json!("hunter2");
        }),
        ("a token beside a missing file", ADMIN, &|case| case.user["tokenFile"] = json!("gone")),
        ("a password, which this server does not take", FAILS, &|case| {
            case.user = json!({"username": "admin", "password": "hunter2"})
        }),
        ("a password beside a token", FAILS, &|case| case.user["password"] = json!("hunter2")),
        ("the oidc provider", "system:serviceaccount:default:oidc", &|case| {
            case.lab.cluster.kubectl("create serviceaccount oidc", "");
            let token = case.lab.cluster.kubectl("create token oidc", "");
            let config = json!({"id-token": token.trim(), "client-id": "a", "idp-issuer-url": "https://127.0.0.1:1"});
            case.user = json!({"auth-provider": {"name": "oidc", "config": config}});
        }),
        ("a provider that was removed", FAILS, &|case| {
            case.user = json!({"auth-provider": {"name": "gcp", "config": {"id-token": case.lab.admin_token()}}})
        }),
    ]);
}

#[test]
fn client_certificates_count_as_for_kubectl() {
    compare(&[
        ("as data", "alice", &|case| present(case, &alice(case))),
        ("as files", "alice", &|case| {
            let pair = alice(case);
            present_files(case, &pair.certificate, &pair.key);
        }),
        ("both in one file, after other text", "alice", &|case| {
            let pair = alice(case);
            let both = format!("Subject: alice\n{}{}", pair.key, pair.certificate).replace('\n', "\r\n");
            present_files(case, &both, &both);
        }),
        ("a key after its curve's parameters", "alice", &|case| {
            let pair = alice(case);
            let parameters = "-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n";
            present_files(case, &pair.certificate, &format!("{parameters}{}", pair.key));
        }),
        ("version 1", "alice", &|case| present(case, &case.lab.authority.issue_version_1("alice"))),
        ("with an intermediate", "alice", &|case| {
            let intermediate = case.lab.authority.issue(authority("team"));
            present(case, &intermediate.issue(named("alice")).chained(&intermediate));
        }),
        ("beside a token", "alice", &|case| {
            present(case, &alice(case));
            case.user["token"] = case.lab.admin_token().into();
        }),
        ("expired", FAILS, &|case| present(case, &case.lab.authority.issue(expired(named("alice"))))),
        ("with another key", FAILS, &|case| present_files(case, &alice(case).certificate, &alice(case).key)),
        ("with a key that is cut off", FAILS, &|case| {
            let pair = alice(case);
            present_files(case, &pair.certificate, &pair.key[..100]);
        }),
        ("with no key", FAILS, &|case| case.user["client-certificate-data"] = base64(&alice(case).certificate).into()),
        ("a key with no certificate", ADMIN, &|case| case.user["client-key"] = json!("gone")),
        ("as a file and as data", FAILS, &|case| {
            let pair = alice(case);
            present_files(case, &pair.certificate, &pair.key);
            case.user["client-certificate-data"] = base64(&pair.certificate).into();
        }),
    ]);
}

#[test]
fn a_credential_command_runs_as_for_kubectl() {
    compare(&[
        ("a token", ADMIN, &|case| log_in(case, "true", admin_credential())),
        ("a token in YAML", ADMIN, &|case| {
            log_in(case, "true", format!("apiVersion: {EXEC_V1}\nkind: ExecCredential\nstatus:\n  token: TOKEN"))
        }),
        ("a token that says it has expired", ADMIN, &|case| {
            log_in(
                case,
                "true",
                exec_credential(json!({"token": "TOKEN", "expirationTimestamp": "2001-01-01T00:00:00Z"})),
            )
        }),
        ("a certificate", "alice", &|case| {
            let pair = alice(case);
            let status = json!({"clientCertificateData": pair.certificate, "clientKeyData": pair.key, "token": ""});
            log_in(case, "true", exec_credential(status));
        }),
        ("a certificate with no key", FAILS, &|case| {
            log_in(
                case,
                "true",
                exec_credential(json!({"token": "TOKEN", "clientCertificateData": alice(case).certificate})),
            )
        }),
        ("arguments and variables", ADMIN, &|case| {
            log_in(case, r#"test "$1 $A $B" = "a b 1 2""#, admin_credential());
            case.user["exec"]["args"] = json!(["a b"]);
            case.user["exec"]["env"] = json!([{"name": "A", "value": "1"}]);
            case.set("A", 0);
            case.set("B", 2);
        }),
        ("a command on the PATH", ADMIN, &|case| {
            log_in(case, "true", admin_credential());
            case.user["exec"]["command"] = json!("login");
            case.set("PATH", format!("{}:/usr/bin:/bin", case.workspace.path("etc").display()));
        }),
        ("a missing command", FAILS, &|case| case.user = json!({"exec": exec_login()})),
        ("a command that fails after printing", FAILS, &|case| {
            log_in(case, "cat etc/output; false", admin_credential())
        }),
        ("broken output", FAILS, &|case| log_in(case, "true", r#"{"status": {"token": "TOKEN""#)),
        ("output of the wrong type", FAILS, &|case| log_in(case, "true", exec_credential(json!("TOKEN")))),
        ("output of another version", FAILS, &|case| {
            log_in(case, "true", admin_credential());
            case.user["exec"]["apiVersion"] = EXEC_V1BETA1.into();
        }),
        ("v1 with no interactiveMode", FAILS, &|case| {
            log_in(case, "true", admin_credential());
            case.user["exec"]["interactiveMode"].take();
        }),
        ("v1beta1 with no interactiveMode and no terminal", ADMIN, &|case| {
            log_in(
                case,
                &info_has(r#""interactive":false"#),
                admin_credential().to_string().replace(EXEC_V1, EXEC_V1BETA1),
            );
            case.user["exec"] = json!({"apiVersion": EXEC_V1BETA1, "command": "./login", "env": null});
        }),
        ("a command that needs a terminal", FAILS, &|case| {
            log_in(case, "true", admin_credential());
            case.user["exec"]["interactiveMode"] = json!("Always");
        }),
        ("the cluster's details", ADMIN, &|case| {
            let wanted =
                [r#""server":"https"#, r#""certificate-authority-data":"LS0t"#, r#""config":{"audience":"lab"}"#];
            log_in(case, &wanted.map(info_has).join(" && "), admin_credential());
            case.user["exec"]["provideClusterInfo"] = json!(true);
            case.cluster["extensions"] =
                json!([{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "lab"}}]);
        }),
        ("a token beside it", ADMIN, &|case| case.user["exec"] = exec_login()),
        ("a certificate beside it", "alice", &|case| {
            present(case, &alice(case));
            case.user["exec"] = exec_login();
        }),
    ]);
}

#[test]
fn impersonation_is_as_for_kubectl() {
    compare(&[
        ("a user", "admin as groups=[system:authenticated] username=zoë", &|case| case.user["as"] = json!("zoë")),
        (
            "every detail",
            "admin as extra={example.com/a b:[1,2]} groups=[red,blue,system:authenticated] uid=7 username=bob",
            &|case| {
                case.user["as"] = json!("bob");
                case.user["as-uid"] = json!("7");
                case.user["as-groups"] = json!(["red", "blue"]);
                case.user["as-user-extra"] = json!({"example.com/a b": ["1", "2"]});
            },
        ),
        ("groups with no user", FAILS, &|case| case.user["as-groups"] = json!(["red"])),
    ]);
}
