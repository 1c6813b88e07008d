//! Where in an object a fault is, and which faults can share a finding.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use crate::{Place, PodSpec, Template};

/// What a finding is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    /// A JSON pointer into the object.
    pub field: String,
    /// The container's name, if it is about one container.
    pub container: Option<String>,
    /// The image of that container, or of an image volume.
    pub image: Option<String>,
}

impl Location {
    /// A field that belongs to no container.
    pub fn field(pointer: impl Into<String>) -> Self {
        Self { field: pointer.into(), container: None, image: None }
    }

    /// An entry of the map at `pointer`, such as a label.
    pub fn entry(pointer: &str, key: &str) -> Self {
        Self::field(format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")))
    }

    /// Groups the faults against one rule into findings, each at the field of its first fault.
    ///
    /// If several containers are at fault, each gets a finding, and the other faults share one. A finding names a
    /// container only if all its faults are that container's, so a waiver for one container hides nothing else.
    pub fn group<T>(faults: Vec<(Self, T)>) -> Vec<(Self, Vec<T>)> {
        let mut containers = faults.iter().filter_map(|(location, _)| location.container.as_ref());
        let has_several = containers.next().is_some_and(|first| containers.any(|other| other != first));
        let mut groups: Vec<(Self, Vec<T>)> = Vec::new();
        let mut positions = BTreeMap::new();
        for (location, fault) in faults {
            let position = *positions.entry(location.container.clone().filter(|_| has_several)).or_insert(groups.len());
            match groups.get_mut(position) {
                None => groups.push((location, vec![fault])),
                Some((shared, faults)) => {
                    if (&shared.container, &shared.image) != (&location.container, &location.image) {
                        shared.container = None;
                        shared.image = None;
                    }
                    faults.push(fault);
                }
            }
        }
        groups
    }
}

/// Finds the [`Location`] of each [`Place`] in one Pod spec.
pub struct Locator<'a> {
    template: &'a str,
    spec: &'a PodSpec,
    /// It is built for the first fault, since most objects have none.
    positions: OnceCell<BTreeMap<Place<'a>, Position<'a>>>,
}

struct Position<'a> {
    list: &'static str,
    index: usize,
    image: Option<&'a str>,
}

impl<'a> Locator<'a> {
    /// `spec` is that of `template`.
    pub fn new(template: Template<'a>, spec: &'a PodSpec) -> Self {
        Self { template: template.pointer, spec, positions: OnceCell::new() }
    }

    /// The location of `field`, which is a JSON pointer from the container, the volume or the Pod's spec.
    pub fn locate(&self, place: Place<'a>, field: &str) -> Location {
        let template = self.template;
        match self.positions.get_or_init(|| self.positions()).get(&place) {
            None => Location::field(format!("{template}/spec{field}")),
            Some(Position { list, index, image }) => Location {
                field: format!("{template}/spec/{list}/{index}{field}"),
                container: place.container().map(str::to_owned),
                image: image.map(str::to_owned),
            },
        }
    }

    /// The location of an annotation of the Pod that applies to `place`.
    pub fn annotation(&self, place: Place<'a>, key: &str) -> Location {
        let Location { field, .. } = Location::entry(&format!("{}/metadata/annotations", self.template), key);
        Location { field, ..self.locate(place, "") }
    }

    fn positions(&self) -> BTreeMap<Place<'a>, Position<'a>> {
        let spec = self.spec;
        let lists = [
            ("initContainers", spec.init_containers.len()),
            ("containers", spec.containers.len()),
            ("ephemeralContainers", spec.ephemeral_containers.len()),
            ("volumes", spec.volumes.len()),
        ];
        let entries = lists.into_iter().flat_map(|(list, length)| (0..length).map(move |index| (list, index)));
        let containers = spec.all_containers().map(|(place, container)| (place, container.image.as_deref()));
        let volumes = spec.all_volumes().map(|(place, _)| (place, None));
        let positioned = containers.chain(volumes).zip(entries);
        positioned.map(|((place, image), (list, index))| (place, Position { list, index, image })).collect()
    }
}
