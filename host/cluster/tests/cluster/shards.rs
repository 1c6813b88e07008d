//! Which shard owns a name.

use kubehook_cluster::Shard;

fn owner(name: &str, count: u32) -> u32 {
    Shard::new(0, count).unwrap().owner_of(name).index()
}

/// Hosts of two versions run side by side in an upgrade, and must agree.
#[test]
fn names_fall_where_they_always_have() {
    let names = ["default", "kube-system", "event-log", "team-a", "é"];
    assert_eq!(names.map(|name| owner(name, 3)), [2, 2, 1, 1, 1]);
    assert_eq!(names.map(|name| owner(name, 1000)), [535, 663, 565, 199, 653]);
}

#[test]
fn shares_are_even_and_one_more_shard_takes_only_its_own() {
    let names = Vec::from_iter((0..6000).map(|index| format!("team-{index}")));
    for count in 1..6 {
        let mut shares = vec![0_u32; count as usize + 1];
        for name in &names {
            let before = owner(name, count);
            let after = owner(name, count + 1);
            assert!(after == before || after == count, "{name}");
            shares[after as usize] += 1;
        }
        assert!(shares.iter().all(|share| (share * (count + 1)).abs_diff(6000) < 600), "{shares:?}");
    }
}
