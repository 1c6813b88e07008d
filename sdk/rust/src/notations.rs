//! Kubernetes' quantities and label selectors. These functions make no request, and work in `new`.

use serde::Serialize;

use crate::bindings::kubehook::plugin::notations;
use crate::{Problem, json};

/// The value of a quantity in its base unit: 0.25 for `250m`, and 1024 for `1Ki`. Other text is [`Problem::Invalid`].
pub fn parse_quantity(text: &str) -> Result<f64, Problem> {
    notations::parse_quantity(text).map_err(Problem::Invalid)
}

/// The text of a selector, for [`Object::matches`](crate::Object::matches) and a [`Selection`](crate::Selection).
///
/// `selector` is `{matchLabels, matchExpressions}`, or a Service's plain map of labels. An empty one gives the empty
/// text, which selects everything. `None` selects nothing, so it is [`Problem::Invalid`].
pub fn selector_text(selector: &impl Serialize) -> Result<String, Problem> {
    notations::selector_text(&json::encode(selector)?).map_err(Problem::Invalid)
}
