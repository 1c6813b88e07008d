//! Follows `docs/tutorial.md` with the release archive, in an empty home folder, on a real API server.
//!
//! A `sh` block is run, and a `text` block must be in the output of the one before it. Any other block belongs to the
//! file that the text before it named last: a `diff` block edits that file, and the others replace it.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use kubehook_tests::{Cluster, Host, Probe, Registry, Workspace, eventually, free_ports, in_repository, tool};

use super::distribution::unpack_archive;
use crate::output_of;

/// A fenced block, and the text since the block before it.
struct Block<'a> {
    prose: &'a str,
    language: &'a str,
    body: &'a str,
}

fn blocks(page: &str) -> Vec<Block<'_>> {
    let parts: Vec<_> = page.split("```").collect();
    let blocks = parts.chunks_exact(2).map(|pair| {
        let (language, body) = pair[1].split_once('\n').unwrap();
        Block { prose: pair[0], language, body }
    });
    blocks.collect()
}

fn last_file_named(prose: &str) -> Option<&str> {
    prose.split('`').skip(1).step_by(2).filter(|code| code.ends_with(".py") || code.ends_with(".yaml")).last()
}

#[track_caller]
fn apply_diff(file: &Path, diff: &str) {
    let without = |sign: char| -> String {
        diff.lines().filter(|line| !line.starts_with(sign)).map(|line| line[1..].to_owned() + "\n").collect()
    };
    let text = fs::read_to_string(file).unwrap();
    assert_eq!(text.matches(&without('+')).count(), 1, "{diff}");
    fs::write(file, text.replace(&without('+'), &without('-'))).unwrap();
}

/// The reader's machine.
struct Machine {
    cluster: Cluster,
    registry: Registry,
    workspace: Workspace,
    /// The host's address, in place of the tutorial's fixed port.
    address: String,
    /// The working directory of both terminals.
    folder: PathBuf,
}

impl Machine {
    fn start() -> Self {
        let workspace = Workspace::default();
        unpack_archive(&workspace, "release");
        fs::create_dir(workspace.path("home")).unwrap();
        Self {
            cluster: Cluster::start(),
            registry: Registry::start(),
            address: format!("127.0.0.1:{}", free_ports::<1>()[0]),
            folder: workspace.path("home"),
            workspace,
        }
    }

    fn shell(&self, script: &str) -> Command {
        let tools = ["kubectl", "helm", "crane", "python3"].map(|name| tool(name).parent().unwrap().to_owned());
        let path = [&[self.workspace.path("release")][..], &tools, &["/usr/bin".into(), "/bin".into()]].concat();
        // pip needs these to reach PyPI through a mirror or a proxy.
        let for_pip = |name: &str| name.starts_with("PIP_") || name.to_uppercase().ends_with("_PROXY");
        let mut bash = Command::new("bash");
        bash.args(["-euo", "pipefail", "-c", &script.replace("127.0.0.1:8080", &self.address)]);
        bash.current_dir(&self.folder).env_clear().envs(env::vars().filter(|(name, _)| for_pip(name)));
        bash.env("PATH", env::join_paths(path).unwrap());
        bash.env("HOME", self.workspace.path("home"));
        bash.env("KUBECONFIG", self.cluster.kubeconfig("admin"));
        bash.env("KUBEHOOK_ADDR", &self.address);
        bash.env("KUBEHOOK", self.workspace.path("release"));
        bash.env("REGISTRY", format!("{}/team", self.registry.address));
        bash
    }

    /// Runs commands that must succeed, follows their `cd`, and returns their stdout.
    #[track_caller]
    fn run(&mut self, script: &str) -> String {
        let stdout = output_of(&mut self.shell(&format!("{script}echo; pwd")));
        let (output, folder) = stdout.rsplit_once('\n').unwrap();
        self.folder = folder.into();
        output.to_owned()
    }
}

#[test]
fn its_commands_build_run_reload_explain_and_deploy_an_operator() {
    let page = fs::read_to_string(in_repository("docs/tutorial.md")).unwrap();
    let mut machine = Machine::start();
    let mut second_terminal: Option<Host> = None;
    let mut file = "";
    let mut script = "";
    let mut output = String::new();
    let mut deployed = false;

    for Block { prose, language, body } in blocks(&page) {
        file = last_file_named(prose).unwrap_or(file);
        if prose.contains("Ctrl-C") {
            second_terminal.take().unwrap().stop();
        }
        if prose.contains("## Clean up") {
            assert_the_deployed_settings_run_as_the_charts_account(&mut machine);
            deployed = true;
        }
        match language {
            "sh" if prose.contains("second terminal") => {
                let host = Host::spawn(&mut machine.shell(&format!("exec {body}")));
                Probe::of(&host).ready();
                second_terminal = Some(host);
            }
            "sh" => {
                script = body;
                output = machine.run(script);
            }
            // The host works in the background, so a command is repeated until it shows the result.
            "text" => eventually(&format!("`{script}` prints {body}"), || {
                let shown = output.contains(body.trim());
                if !shown {
                    output = machine.run(script);
                }
                shown.then_some(())
            }),
            "diff" => apply_diff(&machine.folder.join(file), body),
            _ => fs::write(machine.folder.join(file), body).unwrap(),
        }
    }
    assert!(deployed);
}

/// There is no kubelet, so this runs a host on the chart's ConfigMap, with the chart's service account.
fn assert_the_deployed_settings_run_as_the_charts_account(machine: &mut Machine) {
    machine.run(
        r#"kubectl delete deployment,service hello -n tutorial
           mkdir ../pod
           kubectl get configmap -n tutorial -o 'jsonpath={.items[*].data.website\.yaml}' > ../pod/website.yaml
           crane validate --remote "$(kubectl get deployment kubehook -n tutorial -o 'jsonpath={..image}')"
        "#,
    );
    let mut pod = machine.shell("exec kubehook run ../pod --namespace tutorial --leader-elect");
    let host = Host::spawn(pod.env("KUBECONFIG", machine.cluster.kubeconfig_of("tutorial", "kubehook")));
    host.logged("apply Service/tutorial/hello");
    let log = host.stop().log;
    assert!(!log.contains("forbidden"), "{log}");
}
