use kubehook_sdk::prelude::*;

use crate::Location;

/// A rule that an object breaks. [`WorkloadCaches::report`](crate::WorkloadCaches::report) makes a finding of it.
///
/// Two are equal wherever their fields are, since a workload and its owner keep their templates in different places.
#[derive(Clone, Debug)]
pub struct Violation {
    /// The finding's rule.
    pub rule: &'static str,
    /// The finding's severity.
    pub severity: Severity,
    /// The finding's category.
    pub category: &'static str,
    /// The finding's message.
    pub message: String,
    /// The faults that the message has no room for.
    pub omitted: Vec<String>,
    /// The finding's field, container and image.
    pub location: Location,
}

impl Violation {
    pub(crate) fn describe(&self, finding: Finding) -> Finding {
        let Location { field, container, image } = &self.location;
        let finding = finding.severity(self.severity).category(self.category).field(field);
        let finding = container.as_deref().into_iter().fold(finding, Finding::container);
        image.as_deref().into_iter().fold(finding, Finding::image)
    }
}

impl PartialEq for Violation {
    fn eq(&self, other: &Self) -> bool {
        self.rule == other.rule
            && self.message == other.message
            && self.omitted == other.omitted
            && self.location.container == other.location.container
            && self.location.image == other.location.image
    }
}
