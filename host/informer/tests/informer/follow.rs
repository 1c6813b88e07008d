//! An informer as a stream of decoded objects.

use futures::StreamExt;
use kubehook_informer::Followed;

use crate::rig::{Link, Rig, settle};
use crate::wait::Counter;

#[tokio::test(start_paused = true)]
async fn follow_yields_each_version_that_decodes_and_whether_it_was_deleted() {
    let rig = Rig::new();
    rig.put("b", 1);
    rig.put("a", 2);
    let mut followed = rig.informer().follow::<Counter>();
    settle().await;
    rig.put("a", "words");
    rig.put("a", 3);
    rig.delete("a");
    settle().await;
    rig.link(Link::Down);
    settle().await;
    rig.delete("b");
    rig.cluster().compact();
    rig.link(Link::Up);

    let brief = |Followed { object, deleted }: Followed<Counter>| (object.value(), deleted);
    let seen: Vec<_> = followed.by_ref().take(5).map(brief).collect().await;
    assert_eq!(seen, [(2, false), (1, false), (3, false), (3, true), (1, true)]);
    drop(followed);
    assert!(rig.informers.running().is_empty());
}
