//! Follows the fixes of `outlive doctor` from a bare site until it says yes, and then holds each node's death
//! against that verdict.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use outlive_lab::{Fencer, Lab, PATIENCE, Plug, Webhook, eventually, fence_config, is_serving};
use serde_json::Value;

use crate::cluster::OUTLIVE;

const NODES: [&str; 3] = ["n1", "n2", "n3"];
const MONITOR_PERIOD: Duration = Duration::from_secs(1);
const GRACE_PERIOD: Duration = Duration::from_secs(10);
const DOCTOR: &str = "doctor --monitor-period 1 --grace-period 10";
const FENCER_SETTINGS: &str = "mode: enforce\nsuspectAfter: 6\nforceAfter: 10\nreturnAfter: 2";
/// These are the namespace and the `app` label of every workload that must come back.
const NEEDED: [(&str, &str); 6] = [
    ("kube-system", "coredns"),
    ("kube-system", "traefik"),
    ("plant", "web"),
    ("data", "web"),
    ("data", "db"),
    ("data", "queue"),
];
/// Attaching a disk and starting a Pod come on top of a forecast, which is itself within 2 s.
const START_SECONDS: f64 = 8.0;
/// Advice that needs more steps than these leads in a circle.
const MOST_FIXES: usize = 15;

struct Site {
    webhook: Option<Webhook>,
    fencer: Option<Fencer>,
    /// The fencer knows the plugs of these nodes.
    wired: BTreeSet<&'static str>,
    plugs: [Plug; 3],
    lab: Lab,
}

impl Site {
    /// Puts DNS, the ingress controller and a shop on n1, the disks on n2, and the USB stick on n3.
    fn bare() -> Site {
        let lab = Lab::builder().nodes(&NODES).node_monitor(MONITOR_PERIOD, GRACE_PERIOD).start();
        for namespace in ["plant", "data", "home"] {
            lab.namespace(namespace, &[]);
        }
        for (node, pods, args) in [
            ("n1", 3, "-f tests/lab/demo/platform.yaml"),
            ("n2", 6, "-n data -f tests/lab/demo/outage.yaml"),
            ("n3", 7, "-n home -f tests/lab/demo/zigbee.yaml"),
        ] {
            lab.steer_to(node, || {
                lab.kubectl(&format!("apply {args}")).ok();
                eventually("the Pods run", PATIENCE, || {
                    lab.pods().into_iter().filter(is_serving).count() == pods
                });
            });
        }
        let plugs = NODES.map(|node| lab.plug(node));
        Site { webhook: None, fencer: None, wired: BTreeSet::new(), plugs, lab }
    }

    fn verdict(&self) -> Value {
        let output = self.lab.run(OUTLIVE, &format!("{DOCTOR} -o json"), &self.lab.kubeconfig());
        let verdict: Value =
            serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("no JSON from {output}"));
        assert_eq!(output.status, Some(if verdict["ready"] == true { 0 } else { 1 }), "{output}");
        verdict
    }

    /// Prints the text at the default timers, which is the sample in docs/doctor.md.
    #[track_caller]
    fn assert_text_starts_with(&self, opening: &str) {
        let output = self.lab.run(OUTLIVE, "doctor", &self.lab.kubeconfig());
        println!("{output}");
        assert!(output.stdout.starts_with(opening), "{output}");
    }

    /// Takes the first fix until the site is ready. Returns that verdict, and the codes of the fixes.
    fn follow_the_fixes(&mut self) -> (Value, Vec<String>) {
        let mut taken = Vec::new();
        loop {
            let verdict = self.verdict();
            if verdict["ready"] == true {
                return (verdict, taken);
            }
            assert!(taken.len() < MOST_FIXES, "the site is not ready after {taken:?}: {verdict:#}");
            let fixes = verdict["fixes"].as_array().unwrap();
            self.take_the_first(fixes);
            self.await_a_quiet_cluster();
            taken.push(fixes[0]["code"].as_str().unwrap().to_owned());
        }
    }

    /// No container runs in the lab, so the lab starts the programs that a fix installs.
    fn take_the_first(&mut self, fixes: &[Value]) {
        let fix = fixes.first().expect("a site that is not ready has a fix");
        println!("Taking the fix {fix}");
        // Only the user knows a device's address, so that command has a placeholder.
        if let Some(command) = fix["command"].as_str()
            && fix["code"] != "add-device"
        {
            self.shell(command);
        }
        match fix["code"].as_str().unwrap() {
            "install" => self.webhook = Some(self.lab.install(OUTLIVE)),
            "install-fencer" => {
                // The fencer is set up with its first device.
                self.wire(fixes.iter().find(|fix| fix["code"] == "add-device").unwrap());
                self.lab.install_fencer(&self.fence_config());
                self.fencer = Some(self.lab.fencer(OUTLIVE, ""));
                self.await_the_fencer();
            }
            "add-device" => {
                self.wire(fix);
                self.lab.configure_fencer(&self.fence_config());
                self.await_the_fencer();
            }
            _ => assert!(fix["command"].is_string(), "the test cannot take this fix: {fix:#}"),
        }
    }

    fn shell(&self, command: &str) {
        let path = std::env::join_paths([self.lab.programs(), Path::new(OUTLIVE).parent().unwrap()]).unwrap();
        let mut shell = self.lab.command("/bin/sh", &self.lab.kubeconfig());
        let output = shell.env("PATH", path).args(["-c", command]).output().unwrap();
        assert!(output.status.success(), "`{command}` failed: {output:?}");
    }

    /// Gives the fencer the plug of the node that the fix names.
    fn wire(&mut self, fix: &Value) {
        let is_named = |node: &&str| fix["text"].as_str().unwrap().contains(&format!("for {node}."));
        self.wired.insert(NODES.into_iter().find(is_named).unwrap_or_else(|| panic!("no node in {fix}")));
    }

    fn fence_config(&self) -> String {
        let plugs = NODES.into_iter().zip(&self.plugs).filter(|(node, _)| self.wired.contains(node));
        fence_config(FENCER_SETTINGS, &Vec::from_iter(plugs))
    }

    fn await_the_fencer(&self) {
        eventually("the fencer covers each node that has a plug", PATIENCE, || {
            let output = self.lab.run(OUTLIVE, "fence status -o json", &self.lab.kubeconfig());
            let status: Value = serde_json::from_str(&output.stdout).unwrap_or_default();
            let is_covered = |name: &&str| {
                let mut nodes = status["nodes"].as_array().into_iter().flatten();
                nodes.any(|node| node["name"] == *name && node["fenceable"] == true)
            };
            if self.wired.iter().all(is_covered) { Ok(()) } else { Err(output) }
        });
    }

    /// Waits until every node has lost its taints, and every Pod that the controllers want is Ready.
    fn await_a_quiet_cluster(&self) {
        let list = |path| self.lab.api().list(path).unwrap();
        let has_its_replicas = |workload: &Value| {
            workload["status"]["readyReplicas"].as_i64().unwrap_or(0) == workload["spec"]["replicas"]
        };
        eventually("the cluster is quiet", PATIENCE, || {
            list("/api/v1/nodes").iter().all(|node| node["spec"]["taints"].is_null())
                && list("/apis/apps/v1/deployments").iter().all(has_its_replicas)
                && list("/apis/apps/v1/statefulsets").iter().all(has_its_replicas)
                && self.lab.pods().iter().all(is_serving)
                && self.the_fencer_hears_every_node()
        });
    }

    /// The fencer's report can still call a node silent after Kubernetes has taken its taints off.
    fn the_fencer_hears_every_node(&self) -> bool {
        if self.fencer.is_none() {
            return true;
        }
        let output = self.lab.run(OUTLIVE, "fence status -o json", &self.lab.kubeconfig());
        let status: Value = serde_json::from_str(&output.stdout).unwrap_or_default();
        status["nodes"].as_array().is_some_and(|nodes| nodes.iter().all(|node| node["state"] == "heard"))
    }

    fn serves_without(&self, dead: &str, workloads: &[(&str, &str)]) -> bool {
        let pods = self.lab.pods();
        workloads.iter().all(|&(namespace, app)| {
            pods.iter().any(|pod| {
                pod["metadata"]["namespace"] == namespace
                    && pod["metadata"]["labels"]["app"] == app
                    && pod["spec"]["nodeName"] != dead
                    && is_serving(pod)
            })
        })
    }
}

fn node_of<'a>(verdict: &'a Value, name: &str) -> &'a Value {
    verdict["nodes"].as_array().unwrap().iter().find(|node| node["name"] == name).unwrap()
}

#[test]
#[ignore = "it takes about three minutes"]
fn slow_the_fixes_lead_from_a_bare_site_to_a_verdict_that_holds_for_every_node() {
    let mut site = Site::bare();
    site.assert_text_starts_with("Not ready: 3 of 3 nodes");
    let bare = site.verdict();
    assert!(NODES.iter().all(|node| node_of(&bare, node)["ready"] == false), "{bare:#}");
    assert!(node_of(&bare, "n1")["seconds"].as_i64() > Some(300), "{bare:#}");
    assert!(node_of(&bare, "n2")["seconds"].is_null(), "the disks wait for a person: {bare:#}");

    let (verdict, taken) = site.follow_the_fixes();
    for code in ["install", "install-fencer", "accept"] {
        assert!(taken.iter().any(|each| each == code), "{code} is not among {taken:?}");
    }
    assert_eq!(verdict["accepted"], serde_json::json!(["home/zigbee"]));
    site.assert_text_starts_with("Ready");

    for (index, node) in NODES.into_iter().enumerate() {
        // A failover moves Pods, which can undo the verdict. Each death is held against a fresh one.
        let (verdict, _) = site.follow_the_fixes();
        let promised = node_of(&verdict, node)["seconds"].as_f64().expect("a ready node has a time");
        assert!(promised <= 120.0, "{verdict:#}");

        site.plugs[index].set(false);
        let cut = Instant::now();
        eventually(&format!("everything runs without {node}"), Duration::from_secs(120), || {
            site.serves_without(node, &NEEDED)
        });
        let seconds = cut.elapsed().as_secs_f64();
        let result = format!("{node}: back after {seconds:.1} s, and the verdict said {promised} s");
        println!("{result}");
        assert!(seconds <= promised + START_SECONDS, "{result}. {:?}", site.lab.overload_warning());
        assert_eq!(site.serves_without(node, &[("home", "zigbee")]), node != "n3");

        site.plugs[index].set(true);
        site.await_a_quiet_cluster();
    }
}
