//! The lines on a plugin's shadow.

use kubehook_ops::status::{Shadow, ShadowDifference};

pub fn notes(shadow: &Shadow) -> Vec<String> {
    let Shadow { state, compared, inexact, differences, skipped, .. } = shadow;
    let module = shadow.module.as_ref().map(|module| format!(" {module}")).unwrap_or_default();
    let summary = match state.as_str() {
        "running" => format!("calls: {compared}, differences: {differences}, inexact: {inexact}, skipped: {skipped}"),
        other => other.to_owned(),
    };
    let reason = shadow.reason.as_ref().map(|reason| format!("\n{reason}")).unwrap_or_default();
    let difference = |ShadowDifference { handler, object, about, exact, .. }: &ShadowDifference| {
        let object = object.as_ref().map(|object| format!(" {object}")).unwrap_or_default();
        format!("  {handler}{object} differs in: {}{}", about.join(", "), if *exact { "" } else { " (inexact)" })
    };
    let heading = format!("shadow{module}: {summary}{reason}");
    std::iter::once(heading).chain(shadow.last_differences.iter().map(difference)).collect()
}
