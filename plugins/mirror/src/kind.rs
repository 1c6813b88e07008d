use kubehook_sdk::prelude::*;

/// The kinds that can be mirrored.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    ConfigMap,
    Secret,
}

impl Kind {
    pub const ALL: [Self; 2] = [Self::ConfigMap, Self::Secret];

    pub fn of(object: &Object) -> Option<Self> {
        let name = object.kind();
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::ConfigMap => "ConfigMap",
            Self::Secret => "Secret",
        }
    }

    pub fn subscription(self) -> &'static str {
        match self {
            Self::ConfigMap => "configmaps",
            Self::Secret => "secrets",
        }
    }

    pub fn target(self, key: &Key) -> Target {
        Target::new("v1", self.name(), key.clone())
    }
}
