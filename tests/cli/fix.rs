//! Tests `outlive fix`.

use std::fs;
use std::io::Read;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, Signal, kill_process};

use crate::{POD, folder, outlive, outlive_in};

#[test]
fn a_file_is_replaced_behind_its_link_keeps_its_mode_and_is_then_left_alone() {
    let files = folder(&[("pod.yaml", POD)]);
    let file = files.path().join("pod.yaml");
    let link = files.path().join("link.yaml");
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    symlink("pod.yaml", &link).unwrap();
    let args = ["fix", link.to_str().unwrap()];
    assert!(outlive(&args, "").ok().stderr.contains("Pod/sensor becomes a Deployment"));
    let fixed = file.metadata().unwrap();
    assert_eq!(
        (fixed.mode() & 0o777, link.is_symlink(), files.path().read_dir().unwrap().count()),
        (0o640, true, 2)
    );
    outlive(&["check", file.to_str().unwrap()], "").ok();
    assert!(outlive(&args, "").ok().stderr.contains("Changed 0 workloads"));
    assert_eq!(file.metadata().unwrap().ino(), fixed.ino());
}

#[test]
fn diff_shows_the_change_and_writes_nothing() {
    let files = folder(&[("pod.yaml", POD)]);
    let output = outlive(&["fix", "--diff", files.path().to_str().unwrap()], "");
    assert!(
        output.status == Some(1)
            && output.stdout.contains("\n-kind: Pod\n")
            && output.stdout.contains("\n+kind: Deployment\n"),
        "{output}"
    );
    assert_eq!(fs::read_to_string(files.path().join("pod.yaml")).unwrap(), POD);
}

#[test]
fn standard_input_comes_out_whole_when_it_is_refused_or_broken() {
    for (input, status, words) in
        [(format!("{POD}  nodeName: a\n"), 1, "spec.nodeName"), (format!("{POD}---\n["), 2, "<stdin>:8")]
    {
        let output = outlive(&["fix", "-"], &input);
        assert!(
            output.status == Some(status) && output.stdout == input && output.stderr.contains(words),
            "{output}"
        );
    }
}

#[test]
fn a_diff_in_ci_carries_no_command() {
    let files = folder(&[("pod.yaml", &format!("note: |\n  ::error::x\n  ##[error]y\n{POD}"))]);
    let output = crate::command(&["fix", "--diff", files.path().to_str().unwrap()])
        .env("CI", "true")
        .output()
        .unwrap();
    let diff = String::from_utf8(output.stdout).unwrap();
    assert!(diff.contains("error]y") && !diff.contains("##[") && !diff.contains(" ::error"), "{diff}");
}

#[test]
fn utf_8_and_utf_16_are_written_back_as_they_came() {
    let text = format!(
        "\u{feff}# café\n{}",
        POD.replace("name: sensor", "name: sensor\n  labels: {a: \"\\u20ac\"}")
    );
    let forms: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    let files = folder(&[]);
    let file = files.path().join("pod.yaml");
    for encode in forms {
        fs::write(&file, encode(&text)).unwrap();
        outlive_in(files.path(), &["fix", "pod.yaml"]).ok();
        let after = fs::read(&file).unwrap();
        let euro = encode("\"€\"");
        assert!(after.starts_with(&encode("\u{feff}# café\napiVersion: apps/v1\nkind: Deployment\n")));
        assert!(after.windows(euro.len()).any(|part| part == euro));
    }
}

#[test]
fn a_file_that_did_not_decode_exactly_is_checked_but_keeps_its_bytes() {
    let bytes = [POD.as_bytes(), b"# caf\xe9\n"].concat();
    let files = folder(&[]);
    let file = files.path().join("pod.yaml");
    fs::write(&file, &bytes).unwrap();
    assert_eq!(outlive_in(files.path(), &["check", "."]).status, Some(1));
    let output = outlive_in(files.path(), &["fix", "."]);
    assert!(output.status == Some(2) && output.stderr.contains("line 7 is not valid UTF-8"), "{output}");
    assert_eq!(fs::read(&file).unwrap(), bytes);
    let piped = crate::command(&["fix", "-"]).stdin(fs::File::open(&file).unwrap()).output().unwrap();
    assert_eq!((piped.status.code(), piped.stdout), (Some(2), bytes));
}

#[test]
fn exclude_takes_globs_and_names_one_that_matches_nothing() {
    const NAMES: [&str; 4] = ["a/[x].yaml", "a/b/y.yaml", "a/z.yml", "top.yaml"];
    let spared = |args: &[&str]| {
        let files = folder(&NAMES.map(|name| (name, POD)));
        let output = outlive_in(files.path(), &[&["fix"], args].concat());
        let is_spared = |name: &&str| fs::read_to_string(files.path().join(name)).unwrap() == POD;
        (NAMES.into_iter().filter(is_spared).collect::<Vec<_>>(), output.stderr)
    };
    for (glob, expected) in [
        ("a/*.yaml", &["a/[x].yaml"][..]),
        ("./a/**/*.yaml", &["a/[x].yaml", "a/b/y.yaml"]),
        ("*/b/", &["a/b/y.yaml"]),
        ("*.yml", &["a/z.yml"]),
        ("a/[x].yaml", &["a/[x].yaml"]),
        ("{top,y}.yaml", &["a/b/y.yaml", "top.yaml"]),
    ] {
        for inputs in [&["."][..], &NAMES] {
            let (names, stderr) = spared(&[inputs, &["--exclude", glob]].concat());
            assert!(names == expected && !stderr.contains("notice"), "{glob}: {names:?}\n{stderr}");
        }
    }
    let (_, stderr) =
        spared(&[".", "--exclude", "a", "--exclude", "a/b", "--exclude", "b/*", "--exclude", "c"]);
    let notices: Vec<_> = stderr.lines().filter_map(|line| line.strip_prefix("notice: --exclude ")).collect();
    assert_eq!(notices, ["b/* matches nothing in the inputs", "c matches nothing in the inputs"]);
    let (names, stderr) = spared(&[".", "--exclude", "a/[x"]);
    assert!(names == NAMES && stderr.contains("--exclude a/[x: unclosed"), "{stderr}");
}

#[test]
fn a_signal_leaves_no_temporary_file_and_every_file_whole() {
    // The messages about these files overfill the pipe, so the command cannot end before the signal comes.
    let names: Vec<_> = (0..400).map(|number| format!("{number:0>240}.yaml")).collect();
    let fixed = crate::outlive(&["fix", "-"], POD).stdout;
    for signal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::INT] {
        let files = folder(&names.iter().map(|name| (name.as_str(), POD)).collect::<Vec<_>>());
        let has_temporary = || {
            let mut entries = files.path().read_dir().unwrap();
            entries.any(|entry| entry.unwrap().file_name().to_string_lossy().starts_with(".outlive-"))
        };
        let mut child = crate::command(&["fix", files.path().to_str().unwrap()]).spawn().unwrap();
        child.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        for _ in 0..200 {
            if has_temporary() {
                break;
            }
        }
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(signal.as_raw()));
        assert!(!has_temporary());
        for name in &names {
            let text = fs::read_to_string(files.path().join(name)).unwrap();
            assert!(text == POD || text == fixed, "{text}");
        }
    }
}

#[test]
fn no_tolerations_are_written_beside_a_claim_that_is_not_known() {
    let input = format!("{POD}  volumes: [{{name: d, persistentVolumeClaim: {{claimName: elsewhere}}}}]\n");
    let output = outlive(&["fix", "--rule", "slow-eviction", "-"], &input);
    assert!(output.ok().stderr.contains("claim \"elsewhere\" is not among the inputs"), "{output}");
    assert!(output.stdout.contains("kind: Deployment") && !output.stdout.contains("tolerations"), "{output}");
}
