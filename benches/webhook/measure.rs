//! Samples, the table's rows, and what a process has used.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub const ROUNDS: usize = 3;

#[derive(Clone, Default)]
pub struct Samples(pub Vec<f64>);

impl Samples {
    pub fn quantile(&self, share: f64) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[((sorted.len() - 1) as f64 * share).round() as usize]
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    /// The median, with the least and the most.
    pub fn show(&self, unit: &str) -> String {
        let [low, middle, high] = [0.0, 0.5, 1.0].map(|share| self.quantile(share));
        let digits = if middle < 10.0 { 2 } else { 0 };
        let spread =
            if self.0.len() > 1 { format!(" ({low:.digits$}–{high:.digits$})") } else { String::new() };
        format!("{middle:.digits$} {unit}{spread}")
    }
}

fn verdict(value: f64, limit: Option<f64>) -> String {
    limit.map_or(String::new(), |limit| {
        format!("≤ {limit:.2}: {}", if value <= limit { "met" } else { "**missed**" })
    })
}

/// A row whose target, if any, is the most that the ratio may be.
pub fn compare(work: &str, unit: &str, ours: &Samples, (peer, theirs): (&str, &Samples), limit: Option<f64>) {
    let ratio = ours.median() / theirs.median();
    println!(
        "| {work} | {} | {peer}: {} | {ratio:.2} | {} |",
        ours.show(unit),
        theirs.show(unit),
        verdict(ratio, limit)
    );
}

pub fn bound(work: &str, unit: &str, ours: &Samples, limit: f64) {
    println!(
        "| {work} | {} | | | {} |",
        ours.show(unit),
        verdict(ours.median(), Some(limit)).replace(".00", &format!(" {unit}"))
    );
}

/// Takes each contestant's turn in every round, so that drift hits all alike.
pub fn interleaved<const N: usize, const M: usize>(
    mut turn: impl FnMut(usize) -> [f64; M],
) -> [[Samples; M]; N] {
    let mut all: [[Samples; M]; N] = std::array::from_fn(|_| std::array::from_fn(|_| Samples::default()));
    for (contestant, _) in (0..ROUNDS).flat_map(|round| (0..N).map(move |contestant| (contestant, round))) {
        all[contestant].iter_mut().zip(turn(contestant)).for_each(|(samples, value)| samples.0.push(value));
    }
    all
}

pub fn cpu_seconds(process: u32) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    stat.rsplit_once(") ")
        .unwrap()
        .1
        .split(' ')
        .skip(11)
        .take(2)
        .map(|ticks| ticks.parse::<f64>().unwrap())
        .sum::<f64>()
        / 100.0
}

pub fn peak_mib(process: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    Some(status.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
}

/// Seconds and peak MiB of a command that ends with 0 or 1.
pub fn timed(command: &mut Command) -> [f64; 2] {
    let (started, mut peak) = (Instant::now(), 0f64);
    let mut child = command
        .stdout(Stdio::null())
        .spawn()
        .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    while child.try_wait().unwrap().is_none() {
        peak = peak.max(peak_mib(child.id()).unwrap_or(0.0));
        std::thread::sleep(Duration::from_millis(2));
    }
    assert!(matches!(child.wait().unwrap().code(), Some(0 | 1)), "{command:?} failed");
    [started.elapsed().as_secs_f64(), peak]
}

/// The lab's commands have no PATH of the user's.
pub fn program(name: &str) -> std::path::PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut found = std::env::split_paths(&path).map(|folder| folder.join(name));
    found
        .find(|file| file.is_file())
        .unwrap_or_else(|| panic!("{name} is not on the PATH; see docs/performance.md"))
}
