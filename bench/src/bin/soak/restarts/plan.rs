//! The stages of a run, and the faults in each.

use std::fmt;

use fastrand::Rng;

/// How the host is deployed in one stage.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Setup {
    /// One host with no Lease.
    Folder,
    /// One host with a Lease.
    Leader,
    /// Two hosts with one Lease.
    Replicas,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stop {
    Sigkill,
    Sigterm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// The leader is stopped. A standby takes over if there is one.
    Kill(Stop),
    /// Every host is stopped, and the cluster loses its history before the next one starts.
    KillAndCompact(Stop),
    /// No host can reach the API server, for so long that a leader loses its Lease.
    Outage,
    /// The cluster loses its history during an outage.
    OutageAndCompact,
    /// The leader alone is cut off, until the standby has taken over.
    Partition,
}

impl Setup {
    pub const ALL: [Self; 3] = [Self::Folder, Self::Leader, Self::Replicas];

    pub fn has_lease(self) -> bool {
        self != Self::Folder
    }

    pub fn replicas(self) -> usize {
        if self == Self::Replicas { 2 } else { 1 }
    }

    /// This stage's part of a run's kills or events.
    pub fn share_of(self, total: usize) -> usize {
        let percent = match self {
            Self::Folder => 60,
            Self::Leader => 12,
            Self::Replicas => 28,
        };
        (total * percent).div_ceil(100)
    }

    /// The rarer faults, each with the number of kills for which it comes once.
    fn rare_faults(self) -> &'static [(Fault, usize)] {
        use Fault::{KillAndCompact, Outage, OutageAndCompact, Partition};
        use Stop::{Sigkill, Sigterm};
        match self {
            Self::Folder => {
                &[(KillAndCompact(Sigkill), 20), (KillAndCompact(Sigterm), 60), (Outage, 30), (OutageAndCompact, 60)]
            }
            Self::Leader => &[(Outage, 6), (KillAndCompact(Sigkill), 12), (OutageAndCompact, 24)],
            Self::Replicas => &[(Partition, 14), (KillAndCompact(Sigkill), 28), (Outage, 28), (OutageAndCompact, 56)],
        }
    }

    /// Faults in random order, of which `kills` stop the host. The first rare fault is in even the shortest plan.
    pub fn plan(self, kills: usize, chance: &mut Rng) -> Vec<Fault> {
        let mut faults = Vec::new();
        for (index, (fault, every)) in self.rare_faults().iter().enumerate() {
            let count = if index == 0 { kills.div_ceil(*every) } else { kills / every };
            faults.extend(std::iter::repeat_n(*fault, count));
        }
        let planned = faults.iter().filter(|fault| fault.is_kill()).count();
        faults.extend([Stop::Sigkill, Stop::Sigterm].map(Fault::Kill).into_iter().cycle().take(kills - planned));
        chance.shuffle(&mut faults);
        faults
    }
}

impl Fault {
    pub fn is_kill(self) -> bool {
        matches!(self, Self::Kill(_) | Self::KillAndCompact(_))
    }
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Folder => "One host, with its checkpoint in a folder",
            Self::Leader => "One leader, with its checkpoint in Secrets",
            Self::Replicas => "Two replicas, with their checkpoint in Secrets",
        })
    }
}
