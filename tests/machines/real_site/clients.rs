//! Runs the site's clients on the host, and times how long each one fails. Each finds its Service through CoreDNS.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::programs::{POSTGRES_BIN, Programs};

const PAUSE: Duration = Duration::from_millis(500);
/// A dead machine closes no connection, so the client gives a connection up after 3 s of silence.
const DATABASE: &str = "host=postgres.plant.svc.cluster.local user=postgres sslmode=disable gssencmode=disable \
    connect_timeout=3 tcp_user_timeout=3000 keepalives_idle=1 keepalives_interval=1";
/// The Ingress has the name of Traefik's Service as its host.
pub const PAGE_HOST: &str = "traefik.kube-system.svc.cluster.local";
/// `workloads/real-site/page.yaml` serves this text.
const PAGE: &str = "The plant is running.";

/// A client repeats one request until it is dropped.
pub struct Client {
    attempts: Arc<Mutex<Vec<Attempt>>>,
    _running: Sender<()>,
}

#[derive(Clone, Copy)]
struct Attempt {
    number: usize,
    ended: Instant,
    succeeded: bool,
}

impl Client {
    /// Asks CoreDNS for the address of a Service.
    pub fn looking_up_a_name() -> Client {
        let programs = Programs::cached();
        Client::start(move |_| {
            busybox(&programs, "nslookup -type=a kubernetes.default.svc.cluster.local")
                .contains("Address: 10.96.0.1\n")
        })
    }

    pub fn fetching_the_page() -> Client {
        let programs = Programs::cached();
        Client::start(move |_| {
            busybox(&programs, &format!("wget -Y off -q -O - http://{PAGE_HOST}/")).trim() == PAGE
        })
    }

    /// Commits each attempt's number as a row. It keeps its connection for as long as that works.
    pub fn committing_rows() -> Client {
        let programs = Programs::cached();
        let mut session = None;
        Client::start(move |number| {
            let is_acknowledged = session.get_or_insert_with(|| Session::open(&programs)).commit(number);
            if !is_acknowledged {
                session = None;
            }
            is_acknowledged
        })
    }

    fn start(mut request: impl FnMut(usize) -> bool + Send + 'static) -> Client {
        let attempts = Arc::new(Mutex::new(Vec::new()));
        let log = attempts.clone();
        let (running, ended) = mpsc::channel();
        std::thread::spawn(move || {
            for number in 1.. {
                let succeeded = request(number);
                log.lock().push(Attempt { number, ended: Instant::now(), succeeded });
                if ended.recv_timeout(PAUSE) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
            }
        });
        Client { attempts, _running: running }
    }

    /// Returns whether the last ten requests have succeeded.
    pub fn is_served(&self) -> bool {
        self.attempts.lock().last_chunk::<10>().is_some_and(|last| last.iter().all(|each| each.succeeded))
    }

    /// Returns the numbers of the requests that have succeeded.
    pub fn acknowledged(&self) -> Vec<usize> {
        self.attempts.lock().iter().filter(|each| each.succeeded).map(|each| each.number).collect()
    }

    /// Returns the length of each outage that has ended after `since`, the longest first.
    pub fn outages(&self, since: Instant) -> Vec<Duration> {
        outages(&self.attempts.lock(), since)
    }
}

/// An outage lasts from the last success before a failure to the first success after it.
fn outages(attempts: &[Attempt], since: Instant) -> Vec<Duration> {
    let successes: Vec<_> = attempts.iter().filter(|each| each.succeeded).collect();
    let mut lengths: Vec<_> = successes
        .windows(2)
        .filter(|pair| pair[1].number > pair[0].number + 1 && pair[1].ended > since)
        .map(|pair| pair[1].ended - pair[0].ended)
        .collect();
    lengths.sort_by(|a, b| b.cmp(a));
    lengths
}

/// Returns what the applet has printed within 3 s.
fn busybox(programs: &Programs, args: &str) -> String {
    let client = programs.client("/bin/busybox");
    let mut command = Command::new("timeout");
    command.arg("3").arg(client.get_program()).args(client.get_args()).args(args.split(' '));
    String::from_utf8_lossy(&command.output().unwrap().stdout).into_owned()
}

fn psql(programs: &Programs) -> Command {
    let mut command = programs.client(&format!("{POSTGRES_BIN}/psql"));
    command.args(["--no-psqlrc", "--no-align", "--tuples-only", "--set", "ON_ERROR_STOP=1", DATABASE]);
    command
}

/// Runs one statement on a new connection, and returns its rows or its error.
pub fn query(statement: &str) -> Result<String, String> {
    let output = psql(&Programs::cached()).args(["--command", statement]).output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

/// A session is a running psql, which exits at its first error.
struct Session {
    psql: Child,
    answers: BufReader<ChildStdout>,
}

impl Session {
    fn open(programs: &Programs) -> Session {
        let mut psql = psql(programs)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let answers = BufReader::new(psql.stdout.take().unwrap());
        Session { psql, answers }
    }

    /// Returns whether PostgreSQL has acknowledged the commit.
    fn commit(&mut self, number: usize) -> bool {
        let mut answer = String::new();
        writeln!(self.psql.stdin.as_ref().unwrap(), "INSERT INTO commits VALUES ({number});").is_ok()
            && self.answers.read_line(&mut answer).is_ok()
            && answer == "INSERT 0 1\n"
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.psql.kill();
        let _ = self.psql.wait();
    }
}

#[test]
fn an_outage_lasts_from_one_success_to_the_next() {
    let start = Instant::now();
    let at = |second| start + Duration::from_secs(second);
    let seconds =
        [(1, true), (2, false), (3, true), (6, true), (7, false), (9, true), (20, false), (40, true)];
    let attempts: Vec<_> = (1..)
        .zip(seconds)
        .map(|(number, (second, succeeded))| Attempt { number, ended: at(second), succeeded })
        .collect();
    assert_eq!(outages(&attempts, at(4)), [31, 3].map(Duration::from_secs));
}
