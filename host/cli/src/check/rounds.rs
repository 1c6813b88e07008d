//! Spreads manifests over rounds, since a cluster holds only one object of each name at a time.

use std::collections::BTreeMap;
use std::path::Path;

use kubehook_cluster::{Address, StorableObject};

/// An object to evaluate, and the index of its subject in the audit.
pub struct Candidate {
    pub object: StorableObject,
    pub subject: usize,
}

/// The objects that are evaluated together. Those at one address are equal, and share their findings.
pub type Round = BTreeMap<Address, Vec<Candidate>>;

/// Keeps the objects of one folder in one round, so that each environment's lookups find its own objects.
///
/// Each candidate comes with its file. Without two different objects of one name, there is a single round.
pub fn plan<'a>(candidates: impl Iterator<Item = (Candidate, &'a Path)>) -> Vec<Round> {
    let mut planner = Planner::default();
    let mut group = Round::new();
    let mut folder = None;
    for (candidate, file) in candidates {
        let address = Address::new(&candidate.object.resource.kind, &candidate.object.key);
        if folder != file.parent() || differs(&group, &address, &candidate) {
            planner.place(std::mem::take(&mut group));
            folder = file.parent();
        }
        group.entry(address).or_default().push(candidate);
    }
    planner.place(group);
    planner.rounds
}

struct Planner {
    rounds: Vec<Round>,
    /// The last round that has an object at each address.
    last_round: BTreeMap<Address, usize>,
}

impl Default for Planner {
    fn default() -> Self {
        Self { rounds: vec![Round::new()], last_round: BTreeMap::new() }
    }
}

impl Planner {
    /// Adds a group to the first round after all that hold another version of one of its objects.
    fn place(&mut self, group: Round) {
        let earliest = group.iter().filter_map(|(address, equal)| {
            let last = *self.last_round.get(address)?;
            Some(last + usize::from(differs(&self.rounds[last], address, &equal[0])))
        });
        let round = earliest.max().unwrap_or_default();
        if round == self.rounds.len() {
            self.rounds.push(Round::new());
        }
        for (address, mut equal) in group {
            self.last_round.insert(address.clone(), round);
            self.rounds[round].entry(address).or_default().append(&mut equal);
        }
    }
}

fn differs(round: &Round, address: &Address, candidate: &Candidate) -> bool {
    round.get(address).is_some_and(|equal| equal[0].object.json != candidate.object.json)
}
