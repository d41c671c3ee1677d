//! Takes samples, and prints them as rows of the benchmark's table.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use outlive_lab::{cpu_time, on_path, peak_mib};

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

    /// Formats the median, with the least and the most.
    pub fn show(&self, unit: &str) -> String {
        let [low, middle, high] = [0.0, 0.5, 1.0].map(|share| self.quantile(share));
        let digits = if middle < 10.0 { 2 } else { 0 };
        let spread =
            if self.0.len() > 1 { format!(" ({low:.digits$}–{high:.digits$})") } else { String::new() };
        format!("{middle:.digits$} {unit}{spread}")
    }
}

/// Returns a running server's peak memory so far.
pub fn peak(process: u32) -> Samples {
    Samples(vec![peak_mib(process).expect("the server runs")])
}

fn verdict(value: f64, limit: f64) -> &'static str {
    if value <= limit { "met" } else { "**missed**" }
}

/// Prints a row that compares outlive with a peer. `limit` is the most that the ratio may be.
pub fn compare(work: &str, unit: &str, ours: &Samples, (peer, theirs): (&str, &Samples), limit: Option<f64>) {
    let ratio = ours.median() / theirs.median();
    let target = limit.map(|limit| format!("≤ {limit:.2}: {}", verdict(ratio, limit))).unwrap_or_default();
    let digits = if ratio < 0.2 { 3 } else { 2 };
    println!(
        "| {work} | {} | {peer}: {} | {ratio:.digits$} | {target} |",
        ours.show(unit),
        theirs.show(unit)
    );
}

/// Prints a row for the same work on an input that is `factor` times as large.
pub fn growth(work: &str, unit: &str, large: &Samples, usual: &Samples, factor: f64) {
    compare(&format!("tenfold: {work}"), unit, large, ("usual size", usual), Some(factor));
}

pub fn bound(work: &str, unit: &str, ours: &Samples, limit: f64) {
    println!("| {work} | {} | | | ≤ {limit} {unit}: {} |", ours.show(unit), verdict(ours.median(), limit));
}

/// Takes each contestant's turn in every round, so that drift hits all alike. A turn gives `M` figures.
pub fn interleaved<const N: usize, const M: usize>(
    rounds: usize,
    mut turn: impl FnMut(usize) -> [f64; M],
) -> [[Samples; M]; N] {
    let mut all: [[Samples; M]; N] = std::array::from_fn(|_| std::array::from_fn(|_| Samples::default()));
    for contestant in (0..rounds).flat_map(|round| (0..N).map(move |place| (round + place) % N)) {
        all[contestant].iter_mut().zip(turn(contestant)).for_each(|(samples, value)| samples.0.push(value));
    }
    all
}

/// Returns the seconds, peak MiB and CPU seconds of a command that ends with 0 or 1.
pub fn timed(command: &mut Command) -> [f64; 3] {
    let started = Instant::now();
    let spawned = command.stdout(Stdio::null()).spawn();
    let mut child = spawned.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let id = child.id();
    let watcher = std::thread::spawn(move || {
        let mut memory = 0.0;
        let mut cpu = Duration::ZERO;
        while let Some(peak) = peak_mib(id) {
            (memory, cpu) = (peak, cpu.max(cpu_time(id).unwrap_or_default()));
            // A short command is sampled often, and a long one is left in peace.
            std::thread::sleep(
                (started.elapsed() / 100).clamp(Duration::from_millis(4), Duration::from_millis(20)),
            );
        }
        (memory, cpu.as_secs_f64())
    });
    assert!(matches!(child.wait().unwrap().code(), Some(0 | 1)), "{command:?} failed");
    let took = started.elapsed();
    let (memory, cpu) = watcher.join().unwrap();
    [took.as_secs_f64(), memory, cpu]
}

pub fn program(name: &str) -> PathBuf {
    on_path(name).unwrap_or_else(|| panic!("{name} is not on the PATH; see docs/performance.md"))
}
