use kubehook_sdk::prelude::*;

/// A kind that can be mirrored.
#[derive(Clone, Copy)]
pub struct Kind {
    pub name: &'static str,
    /// The name of its subscription.
    pub plural: &'static str,
}

impl Kind {
    pub const ALL: [Self; 2] =
        [Self { name: "ConfigMap", plural: "configmaps" }, Self { name: "Secret", plural: "secrets" }];

    pub fn of(object: &Object) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name == object.kind())
    }

    /// The key in the state for one `fact` about an object.
    pub fn state_key(self, fact: &str, key: &Key) -> String {
        format!("{fact}/{}/{key}", self.name)
    }
}
