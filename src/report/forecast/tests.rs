use outlive_predict::testing::{cpu, needs, plain_nodes};
use outlive_predict::{ClusterIndex, Timers, what_if};

use super::{in_brief, in_full};

#[test]
fn text_stays_within_100_columns_and_shows_the_timeline() {
    let cluster =
        plain_nodes(2).run(&"a".repeat(60), 0, 30, &cpu("2")).run("b\u{1b}[2J", 0, 30, "").cluster();
    let text = in_full(
        &what_if(&ClusterIndex::new(&cluster), &[0], Timers::of_version(""), ""),
        "If n0 dies",
        false,
    );
    assert!(
        text.contains("├─ detection 55 s ─┼─ toleration 30 s ─┤ back at 85 s")
            && text.contains("no cpu left (1 node)"),
        "{text}"
    );
    assert!(text.lines().all(|line| line.chars().count() <= 100) && !text.contains('\u{1b}'), "{text}");
}

#[test]
fn the_brief_fits_one_screen_however_much_goes_wrong() {
    let mut builder = plain_nodes(3);
    for number in 0..40 {
        let name = format!("workload-{number}");
        let pinned = if number % 3 == 0 { "nodeSelector: {kubernetes.io/hostname: n0}" } else { "" };
        builder = builder.app(&name, &[number % 2], 30, pinned);
        if number % 2 == 1 {
            builder = needs(builder, &name, &format!("{0}/{0}", format_args!("workload-{}", number - 1)));
        }
    }
    let forecast = what_if(&ClusterIndex::new(&builder.cluster()), &[0], Timers::of_version(""), "");
    let text = in_brief(&forecast, "If n0 dies", false);
    assert!(text.lines().count() <= 40 && text.lines().all(|line| line.chars().count() <= 100), "{text}");
    assert_eq!(text.lines().position(str::is_empty), Some(5), "{text}");
    assert!(text.contains("For a person: 14 stranded") && text.contains("more causes"), "{text}");
}

#[test]
fn a_remedys_command_stays_on_one_line() {
    let node = "n".repeat(70);
    let text = super::text::remedy("Next: ", &outlive_predict::Remedy::Release { node: node.clone() });
    assert_eq!(text, format!("Next: once the machine is off:\n  outlive release {node} --powered-off\n"));
}
