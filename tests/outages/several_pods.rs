//! Tests workloads that have several Pods or several runs, which do not fit the watcher's one row for each Pod.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use outlive_lab::{Lab, PATIENCE, SimulatedNode, eventually, is_serving};
use serde_json::{Value, json};

use crate::layout::ZonedNode;
use crate::objects::{APP, Shape, unreachable_for};
use crate::outage::{OUTLIVE, rows};
use crate::setup;
use crate::timing::{GRACE_PERIOD, LONG_TOLERATION, MONITOR_PERIOD, SHORT_TOLERATION, TOLERANCE};

const CROWD: usize = 200;
const RUN_EVERY: Duration = Duration::from_secs(4);

/// Returns a shape whose Pods are evicted soon.
pub fn quick(name: &'static str, kind: &str) -> Shape {
    let home = ZonedNode { name: "a".into(), zone: "a".into() };
    Shape::new(name, kind, &home).tolerates(&[unreachable_for(SHORT_TOLERATION)])
}

pub fn serving(lab: &Lab, namespace: &str) -> Vec<Value> {
    let mut pods = lab.api().list(&format!("/api/v1/namespaces/{namespace}/pods")).unwrap();
    pods.retain(is_serving);
    pods
}

/// Creates the shapes, and returns once each has `pods` Ready.
pub fn deploy(lab: &Lab, shapes: &[&Shape], pods: usize) {
    for shape in shapes {
        lab.namespace(shape.name, &[]);
        setup::create(lab, shape.other_objects.iter().chain([&shape.workload]));
    }
    await_pods(lab, shapes, pods);
}

fn await_pods(lab: &Lab, shapes: &[&Shape], pods: usize) {
    eventually("the Pods are ready", PATIENCE, || {
        shapes.iter().all(|shape| serving(lab, shape.name).len() == pods)
    });
}

#[track_caller]
fn assert_on_time(row: &Value, seen: Duration) {
    let (said, margin) = (row["seconds"].as_f64().unwrap(), row["marginSeconds"].as_f64().unwrap());
    println!(
        "  {:<26} {} at {seen:.1?}, forecast {said} ± {margin} s",
        row["namespace"].as_str().unwrap(),
        row["pods"][0]
    );
    assert!((said - seen.as_secs_f64()).abs() <= TOLERANCE as f64 + margin, "saw {seen:.1?} for {row}");
}

/// Ordinal 0 is on `a` and slow to leave, and ordinal 1 on `b` and quick. A CronJob's run is on `a`.
pub fn ordinals_and_a_cron_job() {
    let nodes = ["a", "b", "c"].map(|name| SimulatedNode::new(name).zone(name));
    let lab = &nodes.into_iter().fold(setup::builder(), |builder, node| builder.node(node)).start();
    let set = |name, policy: &str| {
        quick(name, "StatefulSet").pod("terminationGracePeriodSeconds", 0).spec("podManagementPolicy", policy)
    };
    let sets = [&set("ordered", "OrderedReady"), &set("parallel", "Parallel")];
    let mut cron = quick("forbid", "Job");
    cron.workload["kind"] = "CronJob".into();
    let job = json!({"spec": cron.workload["spec"]});
    cron.workload["spec"] = json!({"schedule": format!("@every {RUN_EVERY:?}"), "concurrencyPolicy": "Forbid", "jobTemplate": job});
    lab.steer_to("a", || deploy(lab, &[sets[0], sets[1], &cron], 1));
    lab.steer_to("b", || {
        for Shape { name, .. } in sets {
            let longer = json!([{"op": "replace", "path": "/spec/tolerations/0/tolerationSeconds", "value": LONG_TOLERATION}]);
            lab.kubectl(&format!("patch pod {APP}-0 -n {name} --type json -p '{longer}'")).ok();
            lab.kubectl(&format!("scale statefulset {APP} -n {name} --replicas 2")).ok();
        }
        await_pods(lab, &sets, 2);
    });

    let forecast = rows(lab, "what-if a b");
    let row = |namespace: &str, node: &str| {
        forecast.iter().find(|row| row["namespace"] == namespace && row["node"] == node).unwrap()
    };
    lab.silence("a");
    lab.silence("b");
    let silenced = Instant::now();
    let mut back = BTreeMap::new();
    eventually("the second ordinals are back", PATIENCE, || {
        for Shape { name, .. } in sets {
            let is_second =
                |pod: &Value| pod["metadata"]["name"] == format!("{APP}-1") && pod["spec"]["nodeName"] == "c";
            if serving(lab, name).iter().any(is_second) {
                back.entry(*name).or_insert_with(|| silenced.elapsed());
            }
        }
        back.len() == sets.len()
    });
    back.iter().for_each(|(name, seen)| assert_on_time(row(name, "b"), *seen));
    assert!(back["ordered"] > back["parallel"] + Duration::from_secs(2 * TOLERANCE));

    assert_eq!(row("forbid", "a")["outcome"], "stuck");
    let replacement = serving(lab, "forbid").remove(0);
    let status = format!(
        "/api/v1/namespaces/forbid/pods/{}/status",
        replacement["metadata"]["name"].as_str().unwrap()
    );
    lab.api().patch(&status, &json!({"status": {"phase": "Succeeded"}})).unwrap().text().unwrap();
    let runs = || lab.api().list("/apis/batch/v1/namespaces/forbid/jobs").unwrap().len();
    thread::sleep(3 * RUN_EVERY);
    assert_eq!(runs(), 1, "the run has done its work, and no other starts");
    assert!(rows(lab, "why").iter().any(|row| row["namespace"] == "forbid" && row["outcome"] == "stuck"));
    lab.run(OUTLIVE, "release a --powered-off --timeout 0", &lab.kubeconfig()).ok();
    eventually("the next run starts", PATIENCE, || runs() > 1);
}

/// This test runs the controller manager at its default rate of API calls, which the lab otherwise raises.
pub fn a_crowd() {
    let builder = setup::builder()
        .controller_manager_flag("--kube-api-qps=20")
        .controller_manager_flag("--kube-api-burst=30");
    let nodes = ["a", "b"].map(|name| SimulatedNode::new(name).allocatable("pods", "250"));
    let lab = &nodes.into_iter().fold(builder, |builder, node| builder.node(node)).start();
    let crowd =
        quick("crowd", "Deployment").tolerates(&[unreachable_for(LONG_TOLERATION)]).spec("replicas", CROWD);
    lab.steer_to("a", || deploy(lab, &[&crowd], CROWD));
    let flags = format!("what-if a -o json --grace-period {GRACE_PERIOD} --monitor-period {MONITOR_PERIOD}");
    let row = lab.run(OUTLIVE, &flags, &lab.kubeconfig()).json()["workloads"][0].take();

    lab.silence("a");
    let silenced = Instant::now();
    let mut first = None;
    loop {
        // It lists only the new Pods, to leave the cores to the controllers.
        let moved =
            lab.api().list("/api/v1/namespaces/crowd/pods?fieldSelector=spec.nodeName%3Db").unwrap().len();
        if moved > 0 {
            first.get_or_insert_with(|| silenced.elapsed());
        }
        if moved == CROWD {
            break;
        }
        assert!(silenced.elapsed() < 3 * PATIENCE, "only {moved} Pods have moved");
        thread::sleep(Duration::from_millis(500));
    }
    let last = silenced.elapsed();
    assert_on_time(&row, first.unwrap());
    assert_on_time(&row, last);
}
