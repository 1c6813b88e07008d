//! The checkpoint of a host with no Lease.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use kubehook_tests::{Cluster, Probe, eventually};
use serde_json::json;

use super::Site;
use crate::config_maps;

#[test]
fn a_single_pass_goes_on_from_the_last_and_the_folder_is_private() {
    let site = Site::after_one_run("");
    site.here.delete("a");
    site.here.put("c", 1);
    assert_eq!(site.once(""), ["delete a false", "add b true", "add c false"]);
    assert_eq!(site.once(""), ["add b true", "add c true"]);

    let [folder] = &site.folders()[..] else { panic!("not one folder") };
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(folder), mode(folder.parent().unwrap())], [0o700; 2]);
    assert!(fs::read_dir(folder).unwrap().all(|file| mode(&file.unwrap().path()) == 0o600));
}

#[test]
fn every_spelling_of_the_plugins_path_finds_the_same_checkpoint() {
    let site = Site::after_one_run("");
    for path in ["./plugins/", "plugins/../plugins", site.workspace.path("plugins").to_str().unwrap()] {
        site.run(&format!("run {path} --once")).expect(0, &[]);
    }
    assert_eq!(site.folders().len(), 1);
}

#[test]
fn a_dry_run_a_run_on_files_and_a_check_neither_read_nor_write_it() {
    let site = Site::after_one_run("");
    site.here.delete("a");
    for flags in ["--dry-run", "--checkpoint none"] {
        assert_eq!(site.once(flags), ["add b true"]);
    }
    site.workspace.save("cluster.json", config_maps(&["c"]));
    site.workspace.run("run plugins --once --from cluster.json").expect(0, &[]);
    site.run("check plugins");
    assert_eq!(site.folders().len(), 1);
    assert_eq!(site.once(""), ["delete a false", "add b true"]);
}

#[test]
fn a_second_host_on_the_same_folder_is_refused() {
    let site = Site::with("event-log", "");
    let first = site.start("");
    Probe::of(&first).ready();
    site.run("run plugins").expect(2, &["a running host uses the checkpoint in", "--checkpoint DIR"]);
    assert_eq!(site.once("--checkpoint elsewhere"), [""; 0]);
}

#[test]
fn a_folder_that_cannot_be_made_is_exit_2_with_the_flag_to_add() {
    let site = Site::with("event-log", "");
    site.workspace.save(".local", "a file");
    site.run("run plugins").expect(2, &["cannot use the checkpoint at", "--checkpoint DIR", "--checkpoint none"]);
}

#[test]
fn a_damaged_or_newer_checkpoint_is_exit_2_and_stays_until_it_is_reset() {
    for (file, content, problem) in [
        ("head.json", "", "is damaged: its head cannot be read"),
        ("segment-1", "other bytes", "is damaged: its segment 1"),
        ("head.json", r#"{"format": 2}"#, "has format 2, which only a newer kubehook can read"),
    ] {
        let site = Site::after_one_run("");
        let path = site.folders()[0].join(file);
        fs::write(&path, content).unwrap();
        site.here.delete("a");
        for command in ["run plugins", "checkpoint show plugins"] {
            site.run(command).expect(2, &[site.folders()[0].to_str().unwrap(), problem, "kubehook checkpoint reset"]);
        }
        assert_eq!(fs::read_to_string(path).unwrap(), content);
        site.run("checkpoint reset plugins").expect(0, &[]);
        assert_eq!(site.once(""), ["add b true"]);
    }
}

#[test]
fn a_folder_that_was_saved_for_another_cluster_is_refused() {
    let site = Site::after_one_run("--checkpoint state");
    let other = Cluster::start();
    let arguments = format!("run plugins --once --checkpoint state -n {}", site.here);
    let ended = site.workspace.start_on(&other.kubeconfig("admin"), &arguments).wait();
    assert_eq!(ended.expect(2, &["was saved for another cluster"]).stdout, "");
}

#[test]
fn while_saves_fail_events_go_on_and_status_and_the_metrics_say_so() {
    let site = Site::with("event-log", "");
    let host = site.start("");
    let probe = Probe::of(&host);
    site.here.put("a", 1);
    host.line(json!({"name": "a"}));
    probe.shows("/checkpoint/state", "saved");
    assert!(probe.metric("kubehook_plugin_checkpoint_bytes").unwrap() > 0.0);

    // Every save begins by creating a file of this name.
    let obstacle = site.folders()[0].join("new");
    eventually("no save is under way", || fs::create_dir(&obstacle).ok());
    site.here.put("b", 1);
    probe.shows("/checkpoint/state", "failing");
    site.here.put("c", 1);
    host.line(json!({"name": "c"}));
    assert!(probe.metric("kubehook_checkpoint_errors_total").unwrap() >= 1.0);
    eventually("the age to grow", || probe.metric("kubehook_checkpoint_age_seconds").filter(|age| *age >= 1.0));
    let status = site.workspace.run(&format!("status --addr {}", probe.address)).expect(1, &[]).stdout;
    assert!(status.contains(": failing, ") && status.contains("cannot write the checkpoint at"), "{status}");
    probe.ready();

    fs::remove_dir(obstacle).unwrap();
    probe.shows("/checkpoint/state", "saved");
    drop(host);
    assert_eq!(site.once(""), ["add a true", "add b true", "add c true"]);
}
