//! An explanation for a person: each call with labelled rows below it, and then where the object stands.

use bytesize::ByteSize;
use kubehook_cluster::text::one_line;
use kubehook_runtime::explain::{Call, Comparison, Explanation, Request, Write};
use serde_json::Value;

const LABEL_WIDTH: usize = 9;

pub fn render(explanation: &Explanation) -> String {
    let Explanation { plugin, object, now, calls, omitted_calls, .. } = explanation;
    let mut text = Text::default();
    text.line(&format!("plugin `{plugin}` and {object}"));
    if calls.is_empty() {
        text.line("no call is kept");
    }
    if *omitted_calls > 0 {
        text.line(&format!("other calls that are kept: {omitted_calls}; --last shows more"));
    }
    let mut last_module = None;
    for call in calls {
        text.line("");
        text.call(call, last_module.replace(&call.module).is_none_or(|last| *last != call.module));
    }
    text.line("");
    for standing in now {
        let subscription = standing.subscription.as_ref().map(|name| format!(", in `{name}`")).unwrap_or_default();
        let mut lines = standing.reason.lines();
        text.line(&format!("now{subscription}: {}", lines.next().unwrap_or_default()));
        lines.for_each(|line| text.line(&format!("  {line}")));
    }
    text.0
}

#[derive(Default)]
struct Text(String);

impl Text {
    fn line(&mut self, line: &str) {
        self.0 += one_line(line).trim_end();
        self.0.push('\n');
    }

    /// Further lines of `value` are indented, so that none can pass for a row.
    fn row(&mut self, label: &str, value: &str) {
        for (index, line) in value.lines().enumerate() {
            let (label, indent) = if index == 0 { (label, "") } else { ("", "  ") };
            self.line(&format!("  {label:<LABEL_WIDTH$}{indent}{line}"));
        }
    }

    fn call(&mut self, call: &Call, shows_module: bool) {
        let parts = [
            Some(format!(
                "{}{}",
                call.handler,
                call.object.as_ref().map(|object| format!(" {object}")).unwrap_or_default()
            )),
            call.resource_version.as_ref().map(|version| format!("version {version}")),
            (call.attempt > 1).then(|| format!("attempt {}", call.attempt)),
            call.dry_run.then(|| "dry run".to_owned()),
        ];
        self.line(&format!("{} {}", call.time, parts.into_iter().flatten().collect::<Vec<_>>().join(", ")));
        if shows_module {
            self.row("module", &call.module);
        }
        self.row("why", &format!("{}\n{}", call.why, call.change.as_deref().unwrap_or_default()));
        call.reads.iter().for_each(|read| self.row("read", &format!("{}: {}", read.question, read.answer)));
        call.writes.iter().for_each(|write| self.row("write", &describe_write(write)));
        call.requests.iter().for_each(|request| self.row("request", &describe_request(request)));
        call.scheduled.iter().for_each(|asked| self.row("schedule", &format!("{}: {}", asked.question, asked.answer)));
        call.findings.iter().for_each(|finding| self.row("finding", &describe_finding(finding)));
        call.patch
            .iter()
            .flat_map(Value::as_array)
            .flatten()
            .for_each(|operation| self.row("patch", &operation.to_string()));
        call.logs.iter().for_each(|log| self.row("log", &format!("{}: {}", log.level, log.message)));
        call.output.iter().for_each(|line| self.row("output", line));
        let error = call.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
        self.row("outcome", &format!("{}{error}", call.outcome));
        call.retry_at.iter().for_each(|time| self.row("retry", &format!("at {time}")));
        call.requeue_at.iter().for_each(|time| self.row("requeue", &format!("at {time}")));
        if call.incomplete {
            self.row("note", "the call was too large to be kept whole");
        }
        call.shadow.iter().for_each(|comparison| self.comparison(comparison));
    }

    fn comparison(&mut self, Comparison { exact, differences, .. }: &Comparison) {
        let inexact = if *exact { "" } else { " (inexact: it needed an answer that was not recorded)" };
        if differences.is_empty() {
            self.row("shadow", &format!("does the same{inexact}"));
        }
        for difference in differences {
            self.row("shadow", &format!("differs in {}{inexact}\n{}", difference.about, difference.diff));
        }
    }
}

fn describe_write(Write { verb, target, subresource, result, error, diff, .. }: &Write) -> String {
    let part = subresource.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
    format!("{verb} {target}{part}: {}\n{}", error.as_ref().unwrap_or(result), diff.as_deref().unwrap_or_default())
}

fn describe_request(Request { method, url, bytes, status, error, .. }: &Request) -> String {
    let size = if *bytes > 0 { format!(" with {}", ByteSize(*bytes as u64)) } else { String::new() };
    format!("{method} {url}{size}: {}", status.map(|status| status.to_string()).or(error.clone()).unwrap_or_default())
}

fn describe_finding(finding: &Value) -> String {
    let text = |key: &str| finding[key].as_str().unwrap_or_default();
    let separator = if text("message").is_empty() { "" } else { ": " };
    format!("{} {}{separator}{}", text("result"), text("rule"), text("message"))
}
