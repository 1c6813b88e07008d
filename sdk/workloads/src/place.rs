use std::fmt;

/// A part of a Pod, as a finding names it: ``init container `setup` ``.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place<'a> {
    /// The Pod's own fields.
    Pod,
    /// An entry of `initContainers`, by name.
    InitContainer(&'a str),
    /// An entry of `containers`.
    Container(&'a str),
    /// An entry of `ephemeralContainers`.
    EphemeralContainer(&'a str),
    /// An entry of `volumes`.
    Volume(&'a str),
}

impl<'a> Place<'a> {
    /// The container's name, if this is a container.
    pub fn container(self) -> Option<&'a str> {
        match self {
            Self::InitContainer(name) | Self::Container(name) | Self::EphemeralContainer(name) => Some(name),
            Self::Pod | Self::Volume(_) => None,
        }
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pod => f.write_str("the Pod"),
            Self::InitContainer(name) => write!(f, "init container `{name}`"),
            Self::Container(name) => write!(f, "container `{name}`"),
            Self::EphemeralContainer(name) => write!(f, "ephemeral container `{name}`"),
            Self::Volume(name) => write!(f, "volume `{name}`"),
        }
    }
}
