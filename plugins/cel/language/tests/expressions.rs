//! What the comparison with a real API server cannot show: what that refuses to compile, positions, and limits.

use cel_language::{Activation, Error, Meter, Outcome, Program, Value};

struct Object;

impl Activation for Object {
    fn value(&self, _: usize) -> Outcome {
        serde_json::from_str(r#"{"ports": [443, 80, 80], "name": "web"}"#)
            .map_err(|error| Error::Failed(error.to_string()))
    }
}

fn compile(source: &str) -> Result<Program, String> {
    Program::compile(source, &["object".to_owned()]).map_err(|error| error.to_string())
}

fn evaluate(source: &str) -> Outcome {
    compile(source).unwrap_or_else(|error| panic!("{source}: {error}")).evaluate(&Object, &mut Meter::default())
}

#[test]
fn bindings_and_the_lists_extension_work() {
    for source in [
        "cel.bind(ports, object.ports, cel.bind(first, ports[0], first + size(ports))) == 446",
        "cel.bind(unused, object.missing, true)",
        "cel.bind(object, 1, object == 1) && object.name == 'web'",
        "object.ports.distinct() == [443, 80]",
        "object.ports.sort() == [80, 80, 443]",
        "['ccc', 'a', 'bb'].sortBy(text, size(text)) == ['a', 'bb', 'ccc']",
        "object.ports.reverse().slice(1, 3) == [80, 443]",
        "[[1, [2]], [3]].flatten() == [1, [2], 3] && [[1, [2]]].flatten(2) == [1, 2]",
        "lists.range(3) == [0, 1, 2]",
        "quantity('-1').sign() == -1",
        "timestamp('2030-07-01T12:00:00Z').getHours('Europe/Paris') == 14",
    ] {
        assert_eq!(evaluate(source), Ok(Value::Bool(true)), "{source}");
    }
}

#[test]
fn a_compile_error_has_its_position() {
    for (source, expected) in [
        ("object.name == 'objekt' &&\n  objekt.name == ''", "line 2, column 3: undeclared reference to `objekt`"),
        ("variables.images == []", "line 1, column 1: undeclared reference to `variables.images`"),
        ("object.name.startswith('w')", "line 1, column 13: undeclared reference to `startswith`"),
        ("object.name.trim(1)", "line 1, column 13: `trim` is not a method of 1 arguments"),
        ("object.name.matches('(')", "line 1, column 13: error parsing regexp"),
        (r"object.name.matches('\\pL')", "line 1, column 13: Unicode classes"),
        ("object.ports.all(1, 2, true)", "line 1, column 14: a variable of `all` must be a simple name"),
        ("object.name ==", "line 1, column 15: "),
        ("", "line 1, column 1: "),
    ] {
        let error = compile(source).err().unwrap_or_default();
        assert!(error.starts_with(expected), "{source}: {error}");
    }
}

#[test]
fn an_oversized_expression_is_refused() {
    let nested = "[".repeat(5_000) + "1" + &"]".repeat(5_000);
    for source in
        [nested, "1 + ".repeat(1_000) + "1", "object".to_owned() + &".a".repeat(1_000), " ".repeat(100_001) + "1"]
    {
        assert!(compile(&source).is_err(), "{source:.20}");
    }
}

#[test]
fn no_operator_absorbs_the_cost_limit() {
    let doubling = "cel.bind(a, a + a, ".repeat(40) + "size(a) > 0" + &")".repeat(40);
    for source in [
        "lists.range(2000).all(a, lists.range(2000).all(b, true)) || true".to_owned(),
        "lists.range(9000000000).size() > 0 || true".to_owned(),
        "sets.contains(lists.range(2000), lists.range(2000))".to_owned(),
        format!("cel.bind(a, 'text', {doubling})"),
        format!("cel.bind(a, [1], {doubling})"),
    ] {
        assert_eq!(evaluate(&source), Err(Error::CostLimit), "{source}");
    }
}

#[test]
fn no_text_makes_a_function_panic() {
    let texts = [
        "",
        "é",
        "-",
        ".",
        "%",
        "%é",
        "%.",
        "[",
        "\\",
        "\\Q",
        "\\x{",
        "{",
        "é-",
        "1e2147483647",
        "1e-2147483648",
        "//%é",
        "a://[é",
    ];
    let calls = "quantity(t).asApproximateFloat() url(t).getEscapedPath() t.format([1]) t.find(t) duration(t) timestamp(t) \
        semver(t,true) cidr(t) t.lastIndexOf('é',0) t.substring(1) t.split('',1) format.dns1123LabelPrefix().validate(t) \
        timestamp(0).getHours(t)";
    let mut failures = 0;
    for (text, call) in texts.iter().flat_map(|text| calls.split_whitespace().map(move |call| (text, call))) {
        failures += usize::from(evaluate(&format!("cel.bind(t, r'{text}', {call})")).is_err());
    }
    assert!(failures > texts.len());
}
