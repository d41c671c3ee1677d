//! `outlive fence add --file`, against devices on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::sync::{Arc, Mutex};

use outlive_lab::{CommandOutput, Plug};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use sha2::{Digest, Sha256};

use crate::{folder, outlive};

fn plug() -> Plug {
    Plug::new(Ipv4Addr::LOCALHOST.into(), |_| {})
}

fn add(file: &Path, args: &str, input: &str) -> CommandOutput {
    let start = ["fence", "add", "--file", file.to_str().unwrap()];
    outlive(&Vec::from_iter(start.into_iter().chain(args.split(' '))), input)
}

#[track_caller]
fn assert_says(output: &CommandOutput, status: i32, words: &str) {
    let text =
        format!("{} {}", output.stdout, output.stderr).split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(output.status == Some(status) && text.contains(words), "no {words:?} in {output}");
}

#[test]
fn a_plug_is_shown_and_added_once_and_never_switched() {
    let before = "\u{feff}# Mine\r\nfence:\r\n  enabled: true\r\n";
    let folder = folder(&[("values.yaml", before)]);
    let file = folder.path().join("values.yaml");
    let plug = plug();
    let args = format!("srv-1 --tasmota {}", plug.url());

    assert_says(&add(&file, &args, "y\n"), 2, "add --yes");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), before);

    let added = add(&file, &format!("{args} --yes"), "");
    for words in ["Identity 02:ab:", "State On Draw 12.0 W", "the mode is observe"] {
        assert_says(&added, 0, words);
    }
    assert!(
        added.stdout.ends_with("  outlive fence test --drain srv-1\n") && added.stderr.is_empty(),
        "{added}"
    );
    assert_says(&add(&file, &args, ""), 0, "srv-1 has this device already");
    assert_says(&add(&file, &format!("srv-2 --tasmota {} --yes", plug.url()), ""), 2, "srv-1 has tasmota");

    let new_lines = format!(
        "  config:\n    version: 1\n    nodes:\n      srv-1:\n        power:\n        - tasmota:\n            url: \"{}\"\n",
        plug.url()
    );
    assert_eq!(std::fs::read_to_string(&file).unwrap(), before.to_owned() + &new_lines.replace('\n', "\r\n"));
    assert!(plug.commands().is_empty());
}

#[test]
fn a_plug_that_is_off_or_has_no_meter_gets_a_warning() {
    let folder = folder(&[]);
    let file = folder.path().join("config.yaml");
    let plug = plug();
    plug.set(false);
    plug.remove_meter();
    let added = add(&file, &format!("a --tasmota {} --yes", plug.url()), "");
    assert_says(&added, 0, "warning: the device reads Off");
    assert_says(&added, 0, "warning: the device has no meter");
    assert_says(&outlive(&["fence", "check", file.to_str().unwrap()], ""), 0, "mode observe, 1 node");
}

#[test]
fn bad_arguments_name_their_cause_and_write_nothing() {
    let folder = folder(&[]);
    let file = folder.path().join("config.yaml");
    let plug = plug();
    let url = plug.url();
    for (args, cause) in [
        (format!("a --tasmota {}", url.replace("//", "//admin:hunter2@")), "must hold no user or password"),
        (format!("a --tasmota {url}/cm?password=hunter2"), "and no path"),
        (format!("a --tasmota {url} --user admin:hunter2"), "only the user's name"),
        (format!("a --tasmota {url} --user admin"), "the password is missing"),
        (format!("a --tasmota {url} --vmid 100"), "--vmid is no setting of --tasmota"),
        (format!("a --tasmota {url} --relay 2"), "it gives no state of relay 2"),
        (format!("a --tasmota {url} --shelly {url}"), "cannot be used with"),
        (format!("A --tasmota {url}"), "cannot be a node's name"),
        (format!("a --proxmox {url} --vmid 100"), "would cross the network in the clear"),
        (format!("a --homeassistant {url}"), "needs --switch and --power-sensor"),
    ] {
        let refused = add(&file, &format!("{args} --yes"), "");
        assert_says(&refused, 2, cause);
        assert!(!refused.stderr.contains("hunter2") && !file.exists(), "{refused}");
    }
}

/// A BMC with a self-signed certificate. It serves until the tests end.
struct Bmc {
    url: String,
    pin: String,
    certificate: String,
    /// These are the lines of every request.
    received: Arc<Mutex<Vec<String>>>,
}

impl Bmc {
    fn start() -> Bmc {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
        let builder =
            ServerConfig::builder_with_provider(outlive_kube::http_client::crypto_provider().into());
        let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = Arc::new(builder.with_single_cert(vec![made.cert.der().clone()], key).unwrap());
        let port = TcpListener::bind("127.0.0.1:0").unwrap();
        let bmc = Bmc {
            url: format!("https://{}", port.local_addr().unwrap()),
            pin: format!("{:x}", Sha256::digest(made.cert.der())),
            certificate: made.cert.pem(),
            received: Arc::default(),
        };
        let received = bmc.received.clone();
        std::thread::spawn(move || {
            for stream in port.incoming().flatten() {
                let mut stream = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream);
                let head = BufReader::new(&mut stream).lines().map_while(Result::ok);
                let head: Vec<_> = head.take_while(|line| !line.is_empty()).collect();
                received.lock().unwrap().extend(head);
                let body = r#"{"PowerState": "On", "UUID": "38947555-7742-3448-3784-823347823834"}"#;
                let _ = write!(stream, "HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len());
            }
        });
        bmc
    }
}

#[test]
fn a_password_goes_only_to_a_trusted_certificate_and_into_no_file() {
    let bmc = Bmc::start();
    let folder = folder(&[("ca.pem", &bmc.certificate)]);
    let file = folder.path().join("config.yaml");
    let run = |trust: &str| {
        add(&file, &format!("a --redfish {} --system 1 --user root --yes{trust}", bmc.url), "hunter2\r\n")
    };

    for untrusted in [String::new(), format!(" --pin-sha256 {}", "a".repeat(64))] {
        assert_says(&run(&untrusted), 2, &bmc.pin);
    }
    assert!(bmc.received.lock().unwrap().is_empty() && !file.exists());

    let added = run(&format!(" --pin-sha256 {}", bmc.pin));
    assert_says(&added, 0, "--from-file=a-redfish=/dev/stdin");
    // This is root:hunter2 in Base64.
    assert!(bmc.received.lock().unwrap().contains(&"Authorization: Basic cm9vdDpodW50ZXIy".into()));
    let written = std::fs::read_to_string(&file).unwrap();
    assert!(written.contains("credentials: a-redfish") && written.contains(&bmc.pin), "{written}");
    assert!(!format!("{added}{written}").contains("hunter2"), "{added}");
    assert_says(&run(""), 0, "a has this device already");

    let with_a_ca = run(&format!(" --replace --ca-file {}", folder.path().join("ca.pem").display()));
    assert_says(&with_a_ca, 0, "--from-file=a-redfish-ca=");
    let written = std::fs::read_to_string(&file).unwrap();
    assert!(written.contains("caFile: a-redfish-ca") && !written.contains(&bmc.pin), "{written}");
    assert!(bmc.received.lock().unwrap().iter().all(|line| !line.starts_with("POST")));
}
