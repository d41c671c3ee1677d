//! Oversized, slow and numerous clients are refused or timed out, and the others go on.

use std::io::Read;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use outlive_lab::{PATIENCE, eventually};
use serde_json::json;

use super::{Raw, denies_directly};
use crate::bad_input::review;
use crate::cluster::{TestCluster, shared};
use crate::objects::{WithField, pod};

/// How long the API server keeps an idle connection. The webhook need not keep one for longer.
const KEPT_IDLE: Duration = Duration::from_secs(90);

#[test]
fn a_body_over_32_mib_is_refused_before_it_is_sent() {
    let mut client = Raw::open(&shared().webhook);
    client.announce((32 << 20) + 1);
    assert!(client.until_closed().starts_with("HTTP/1.1 413"));
}

#[test]
fn deep_nesting_and_countless_values_are_answered() {
    let namespace = shared().namespace("enforce");
    let answer = |object: &str| {
        let body = review(&namespace.name, json!("OBJECT")).to_string().replace("\"OBJECT\"", object);
        shared()
            .webhook
            .https()
            .send("POST", "/validate", "application/json", body.into())
            .unwrap()
            .json()
            .unwrap()["response"]
            .take()
    };
    let deep = format!("{}{}", "[".repeat(90_000), "]".repeat(90_000));
    assert_eq!(answer(&format!(r#"{{"unread": {deep}}}"#))["allowed"], false);
    assert!(
        answer(&format!(r#"{{"spec": {{"strategy": 1, "volumes": {deep}}}}}"#))["warnings"][0]
            .as_str()
            .unwrap()
            .contains("could not be read")
    );
    let many = pod("p").with("spec/tolerations", vec![json!({}); 250_000]);
    assert!(answer(&many.to_string())["warnings"][0].as_str().unwrap().contains("more than 200000 values"));
    assert_eq!(
        answer(&pod("p").with("metadata/annotations/a", "\",".repeat(250_000)).to_string())["allowed"],
        false
    );
}

#[test]
fn silent_and_slow_clients_are_cut_off() {
    let webhook = &shared().webhook;
    let mut no_handshake = TcpStream::connect(webhook.address).unwrap();
    no_handshake.set_read_timeout(Some(PATIENCE)).unwrap();
    let [mut idle, mut slow_head, mut slow_body] = [(); 3].map(|()| Raw::open(webhook));
    slow_head.send("POST /validate HTTP/1.1\r\n");
    slow_body.announce(100);
    assert_eq!(no_handshake.read(&mut [0]).unwrap(), 0);
    assert_eq!([idle.until_closed(), slow_head.until_closed()], ["", ""]);
    assert!(slow_body.until_closed().starts_with("HTTP/1.1 408"));
}

/// Reads past what is left of the last answer, up to the start of a new one.
fn answers_again(client: &mut Raw) -> bool {
    client.send("GET / HTTP/1.1\r\nhost: outlive\r\n\r\n");
    let mut heard = Vec::new();
    while !heard.ends_with(b"HTTP/1.1 ") {
        let mut byte = [0];
        if client.0.read_exact(&mut byte).is_err() {
            return false;
        }
        heard.extend(byte);
    }
    true
}

#[test]
fn a_thousand_connections_and_a_flood_of_large_bodies_stay_within_the_memory_limit() {
    let cluster = TestCluster::start();
    let (webhook, namespace) = (&cluster.webhook, cluster.namespace("enforce"));
    let files = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    rustix::process::setrlimit(
        rustix::process::Resource::Nofile,
        rustix::process::Rlimit { current: files.maximum, ..files },
    )
    .unwrap();

    // Each has had a request, so it is kept as the API server's would be.
    let kept = |_| {
        let mut client = Raw::open(webhook);
        client.send("GET / HTTP/1.1\r\nhost: outlive\r\n\r\n");
        client.0.read_exact(&mut [0; 12]).unwrap();
        (client, Instant::now())
    };
    let mut crowd: Vec<_> = (0..1000).map(kept).collect();
    let megabyte = vec![b' '; 1 << 20];
    let unfinished = |_| {
        let mut client = Raw::open(webhook);
        client.announce(32 << 20);
        let accepted = (0..31).all(|_| client.send(&megabyte));
        (client, accepted)
    };
    let flood: Vec<_> = std::thread::scope(|scope| {
        Vec::from_iter((0..12).map(|number| scope.spawn(move || unfinished(number))))
            .into_iter()
            .map(|each| each.join().unwrap())
            .collect()
    });
    assert!(denies_directly(webhook, &namespace.name) && namespace.denies_bare_pods());
    assert!(flood.iter().filter(|(_, accepted)| *accepted).count() < 12);
    for (number, (client, used)) in crowd.iter_mut().enumerate() {
        assert!(answers_again(client) || used.elapsed() > KEPT_IDLE, "connection {number} was cut off");
    }

    // Whole bodies of ever other sizes, so that none fits where the last one was.
    drop(flood);
    let whole = |first: usize| {
        let is_read = |size: usize| {
            let mut client = Raw::open(webhook);
            client.announce(size << 20);
            let mut status = [0; 12];
            (0..size).all(|_| client.send(&megabyte))
                && client.0.read_exact(&mut status).is_ok()
                && status.ends_with(b"400")
        };
        (first..32)
            .step_by(8)
            .for_each(|size| eventually("the body is read to its end", PATIENCE, || is_read(size)));
    };
    std::thread::scope(|scope| {
        [10, 13, 15].into_iter().for_each(|first| drop(scope.spawn(move || whole(first))))
    });

    let peak = outlive_lab::peak_mib(webhook.id()).unwrap();
    println!("peak: {peak:.0} MiB");
    assert!(include_str!("../../../manifests/chart/values.yaml").contains("limits: {memory: 256Mi}"));
    assert!(peak < 256.0, "{peak} MiB");
}
