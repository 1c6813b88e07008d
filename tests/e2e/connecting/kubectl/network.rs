//! Verifying the server, and proxies.

use serde_json::json;

use super::super::pki::named;
use super::super::proxy::ForwardProxy;
use super::{ADMIN, Case, FAILS, base64, compare};

fn served_as(case: &mut Case, name: &str) {
    case.cluster["tls-server-name"] = name.into();
    trust(case, &case.lab.trusted_for[name]);
}

fn trust(case: &mut Case, pem: &str) {
    case.cluster["certificate-authority-data"] = base64(pem).into();
}

/// Starts a proxy, and returns its address.
fn proxy(case: &mut Case) -> String {
    format!("127.0.0.1:{}", case.proxy.insert(ForwardProxy::to(case.lab.cluster.port(), None)).port)
}

/// Sets `variable` to a proxy, and names the server by an address that leads to this machine but is not loopback.
fn proxied_by(case: &mut Case, variable: &'static str, prefix: &str) {
    case.cluster["server"] = format!("https://0.0.0.0:{}", case.lab.cluster.port()).into();
    served_as(case, "issued");
    let address = proxy(case);
    case.set(variable, format!("{prefix}{address}"));
}

#[test]
fn the_server_is_verified_as_strictly_as_by_kubectl() {
    compare(&[
        ("issued", ADMIN, &|case| served_as(case, "issued")),
        ("chained", ADMIN, &|case| served_as(case, "chained")),
        ("listed", ADMIN, &|case| served_as(case, "listed")),
        ("listed-authority", ADMIN, &|case| served_as(case, "listed-authority")),
        ("expired", FAILS, &|case| served_as(case, "expired")),
        ("other-name", FAILS, &|case| served_as(case, "other-name")),
        ("expired-authority", FAILS, &|case| served_as(case, "expired-authority")),
        ("no-authority", FAILS, &|case| served_as(case, "no-authority")),
        ("authority-for-clients", FAILS, &|case| served_as(case, "authority-for-clients")),
        ("chain-too-long", FAILS, &|case| served_as(case, "chain-too-long")),
        ("listed-expired", FAILS, &|case| served_as(case, "listed-expired")),
        ("listed-other-name", FAILS, &|case| served_as(case, "listed-other-name")),
        ("listed-for-clients", FAILS, &|case| served_as(case, "listed-for-clients")),
        ("another authority", FAILS, &|case| trust(case, &case.lab.authority.certificate)),
        ("no certificate in the authority", FAILS, &|case| trust(case, "none")),
        ("a broken block beside the authority", ADMIN, &|case| {
            trust(
                case,
                &format!(
                    "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n{}",
                    case.lab.server_authority()
                ),
            )
        }),
        ("the authority in a file", ADMIN, &|case| {
            case.save("etc/ca", case.lab.server_authority());
            case.cluster["certificate-authority"] = json!("ca");
            case.cluster["certificate-authority-data"].take();
        }),
        ("the authority in a file and as data", FAILS, &|case| {
            case.save("etc/ca", case.lab.server_authority());
            case.cluster["certificate-authority"] = json!("ca");
        }),
        ("no authority", FAILS, &|case| drop(case.cluster["certificate-authority-data"].take())),
        ("no verification", ADMIN, &|case| {
            case.cluster["insecure-skip-tls-verify"] = json!(true);
            case.cluster["certificate-authority-data"].take();
        }),
        ("no verification, and an authority", FAILS, &|case| case.cluster["insecure-skip-tls-verify"] = json!(true)),
        ("a server that ends in a slash", ADMIN, &|case| {
            case.cluster["server"] = format!("https://127.0.0.1:{}/", case.lab.cluster.port()).into()
        }),
        ("a server with no scheme", FAILS, &|case| {
            case.cluster["server"] = format!("127.0.0.1:{}", case.lab.cluster.port()).into()
        }),
    ]);
}

#[test]
fn proxies_are_chosen_as_by_kubectl() {
    compare(&[
        ("HTTPS_PROXY", "admin by CONNECT", &|case| proxied_by(case, "HTTPS_PROXY", "http://")),
        ("in lower case, with no scheme", "admin by CONNECT", &|case| proxied_by(case, "https_proxy", "")),
        ("with a password", "admin by CONNECT a@b:hunter2", &|case| {
            proxied_by(case, "HTTPS_PROXY", "http://a%40b:hunter2@")
        }),
        ("SOCKS5 with a password", "admin by SOCKS a:hunter2", &|case| {
            proxied_by(case, "HTTPS_PROXY", "socks5://a:hunter2@")
        }),
        ("HTTP_PROXY", ADMIN, &|case| proxied_by(case, "HTTP_PROXY", "http://")),
        ("ALL_PROXY", ADMIN, &|case| proxied_by(case, "ALL_PROXY", "http://")),
        ("a network in NO_PROXY", ADMIN, &|case| {
            proxied_by(case, "HTTPS_PROXY", "http://");
            case.set("NO_PROXY", "a.example, ,0.0.0.0/8,");
        }),
        ("another port in NO_PROXY", "admin by CONNECT", &|case| {
            proxied_by(case, "HTTPS_PROXY", "http://");
            case.set("no_proxy", "0.0.0.0:1");
        }),
        ("a server on loopback", ADMIN, &|case| {
            let address = proxy(case);
            case.set("HTTPS_PROXY", address);
        }),
        ("proxy-url, whatever NO_PROXY says", "admin by CONNECT", &|case| {
            case.cluster["proxy-url"] = format!("http://{}", proxy(case)).into();
            case.set("NO_PROXY", "*");
        }),
        ("proxy-url with SOCKS5", "admin by SOCKS", &|case| {
            case.cluster["proxy-url"] = format!("socks5://{}", proxy(case)).into()
        }),
        ("proxy-url with TLS", "admin by CONNECT", &|case| {
            let lab = case.lab;
            let proxy = ForwardProxy::to(lab.cluster.port(), Some(&lab.authority.issue(named("127.0.0.1"))));
            case.cluster["proxy-url"] = format!("https://127.0.0.1:{}", case.proxy.insert(proxy).port).into();
            trust(case, &(lab.server_authority() + &lab.authority.certificate));
        }),
        ("proxy-url with no scheme", FAILS, &|case| {
            case.cluster["proxy-url"] = format!("a:hunter2@{}", proxy(case)).into()
        }),
        ("a proxy that is down", FAILS, &|case| case.cluster["proxy-url"] = json!("http://a:hunter2@127.0.0.1:1")),
    ]);
}
