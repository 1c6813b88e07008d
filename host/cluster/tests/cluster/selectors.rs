use kubehook_cluster::{FieldSelector, LabelSelector, Object, Query};

use crate::resource;

fn pod() -> Object {
    let json =
        r#"{"metadata":{"name":"a,b","labels":{"app":"web","a.io/n":"5","empty":""}},"spec":{"hostNetwork":true}}"#;
    Query::all(resource("Pod")).decoder().decode(json).unwrap()
}

#[test]
fn label_selectors_match_as_kubernetes_defines() {
    let matching = [
        "",
        "app=web",
        "app == web",
        "app in (api,web), !legacy",
        "legacy!=x",
        "legacy notin (x)",
        "empty=",
        "empty",
        "a.io/n>4",
        "a.io/n<6",
        "app in(web)",
    ];
    let others =
        ["app=api", "app!=web", "app notin (web)", "legacy", "!app", "legacy=", "app=web,legacy", "a.io/n>5", "app>1"];
    for (texts, expected) in [(&matching[..], true), (&others[..], false)] {
        for text in texts {
            let selector: LabelSelector = text.parse().unwrap();
            assert_eq!(selector.matches(&pod()), expected, "{text}");
            assert_eq!(selector.to_string().parse(), Ok(selector));
        }
    }
}

#[test]
fn bad_label_selectors_are_refused() {
    for text in [
        "=a",
        "a,",
        "a=b=c",
        "a in (b",
        "a in b",
        "a b",
        "!",
        "!a=b",
        "a>x",
        "A.io/a",
        "a/b/c",
        "a=é",
        "a=b&watch=1",
        &"a".repeat(64),
    ] {
        assert!(text.parse::<LabelSelector>().is_err(), "{text}");
    }
}

#[test]
fn field_selectors_match_and_keep_their_escapes() {
    let cases = [
        (r"metadata.name=a\,b", true),
        ("metadata.name==a", false),
        ("spec.hostNetwork=true,spec.nodeName=", true),
        ("spec.nodeName!=", false),
    ];
    for (text, expected) in cases {
        let selector: FieldSelector = text.parse().unwrap();
        assert_eq!(selector.matches(&pod()), expected, "{text}");
        assert_eq!(selector.to_string().parse(), Ok(selector));
    }
    for text in ["phase", "=a", "a in (b)", "a=b=c", r"a=\x"] {
        assert!(text.parse::<FieldSelector>().is_err(), "{text}");
    }
}

#[test]
fn a_field_cannot_end_in_what_would_negate_its_term() {
    assert!("metadata.name! =a".parse::<FieldSelector>().is_err());
}

#[test]
fn label_keys_and_bounds_follow_the_api_servers_rules() {
    assert!(format!("{}.io/a", "a".repeat(64)).parse::<LabelSelector>().is_ok());
    assert!("a>-1".parse::<LabelSelector>().is_err());
}
