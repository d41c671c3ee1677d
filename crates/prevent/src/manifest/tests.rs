use super::*;

const POD: &str = "# café\napiVersion: v1\nkind: Pod\nmetadata:\n  name: p\nspec: {}\n";
const JSON: &str =
    r#"{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "labels": {"a": "\ud83d\ude00\/"}}}"#;

fn load(files: &[&[u8]]) -> Manifests {
    let mut manifests = Manifests::default();
    files.iter().for_each(|bytes| {
        manifests.add(ParsedFile::new(
            SourceFile::new("f".into(), bytes.to_vec()),
            "default",
            &Surroundings::default(),
        ))
    });
    manifests
}

fn pods(bytes: impl AsRef<[u8]>) -> usize {
    let manifests = load(&[bytes.as_ref()]);
    assert_eq!(manifests.broken, []);
    manifests.files[0].workloads.iter().filter(|each| each.workload.meta.name == "p").count()
}

fn broken(text: &str) -> (usize, String) {
    let FileError { location: place, cause, .. } = load(&[text.as_bytes()]).broken.remove(0);
    (place.unwrap().line, cause)
}

#[test]
fn every_encoding_reads_the_same_and_writes_back_the_same_bytes() {
    let marked = format!("\u{feff}{}", POD.replace('\n', "\r\n"));
    for bytes in [
        marked.clone().into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        POD.replace('\n', "\r").into_bytes(),
        [b"# \x93caf\xe9\x94", &POD.as_bytes()[7..]].concat(),
    ] {
        let ManifestFile { source, workloads, .. } = &load(&[&bytes]).files[0];
        let place = source.location(workloads[0].outline.locate(["metadata", "name"]));
        assert_eq!((place.line, place.column, &place.excerpt[place.marked]), (5, 3, "name: p"));
        assert_eq!(source.bytes(), bytes);
    }
}

#[test]
fn utf_16_without_a_byte_order_mark_is_refused_as_kubectl_refuses_it() {
    let bytes: Vec<_> = POD.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(load(&[&bytes]).broken[0].cause.contains("without a byte order mark"));
}

#[test]
fn a_flood_of_values_is_refused_in_yaml_and_in_json() {
    let ones = |count| format!("[{}1]", "1,".repeat(count));
    for text in [ones(160_000), format!("a: {}", ones(160_000)), format!("{{\"a\": [{}]}}", ones(160_000))] {
        assert!(broken(&text).1.starts_with("too many values"));
    }
    assert_eq!(load(&[ones(140_000).as_bytes()]).broken, []);
}

#[test]
fn every_container_of_objects_is_opened() {
    assert_eq!(pods(format!("{JSON}{JSON}\n\t{JSON}")), 3);
    assert_eq!(
        pods(format!(
            "{{\"kind\": \"List\", \"items\": [{JSON}, null, {{\"kind\": \"List\", \"items\": [{JSON}]}}]}}"
        )),
        2
    );
    assert_eq!(pods("apiVersion: v1\nkind: PodList\nitems:\n- metadata: {name: p}\n"), 1);
    assert_eq!(
        pods("{apiVersion: v1, kind: Pod, metadata: {name: p}}\n---\n---\n".to_owned() + POD + "...\n" + POD),
        3
    );
    assert_eq!(pods("kind: List\nitems: null"), 0);
}

#[test]
fn null_stands_for_any_field() {
    let text = "{apiVersion: extensions/v1beta1, kind: Deployment, metadata: {name: p, labels: {a: ~}, annotations: ~},
        spec: {replicas: ~, strategy: ~, template: {metadata: ~, spec: {volumes: [~], tolerations: ~, affinity: {nodeAffinity: ~}}}}}";
    assert_eq!(pods(text), 1);
}

#[test]
fn what_is_not_a_workload_is_counted_and_skipped() {
    let manifests =
        load(&[b"apiVersion: other.example/v1\nkind: Deployment\nspec: 7\n---\njust: yaml\n---\n- a list\n"]);
    assert_eq!((manifests.other_objects, manifests.not_manifests, manifests.broken.len()), (1, 2, 0));
}

#[test]
fn a_broken_file_gets_its_line_and_its_cause() {
    let typed = "Pod metadata.labels.v: invalid type: integer `1`, expected a string; put it in quotes";
    assert_eq!(broken("apiVersion: v1\nkind: Pod\nmetadata:\n  labels: {v: 1}\n"), (4, typed.into()));
    assert_eq!(
        broken("a: 1\n---\nkind: Job\nspec: {}\n"),
        (3, "a Job needs \"apiVersion: batch/v1\" and \"kind: Job\"".into())
    );
    assert!(broken("apiVersion: v1\nkind: pod\nspec: {}").1.contains("kind: Pod"));
    for kind in ["Pod.", "'Pod '", "Ｐod", "Deploymnet"] {
        let (line, cause) = broken(&format!("apiVersion: v1\nkind: {kind}\nspec: {{containers: []}}"));
        assert!(line == 2 && cause.contains("no workload of the kind"), "{cause}");
    }
    assert!(broken("apiVersion: v1\nKind: Pod\nspec: {}").1.contains("no \"kind\""));
    assert!(broken("a: 1\nb: {{ $n }}").1.contains("Helm") && broken("a: [nc, host:]").1.contains("quotes"));
    assert_eq!(broken("{\n\"a\": 1\n\"b\": 2}"), (3, "malformed JSON: expected `,` or `}`".into()));
    assert!(
        matches!(broken("kind: Pod\nname: {{ .Values.name }}\n"), (2, cause) if cause.contains("unrendered Helm template"))
    );
    assert!(broken(&"[".repeat(5000)).1.contains("levels deep"));
}

#[test]
fn a_files_own_claim_counts_first_and_a_disputed_one_is_unknown_elsewhere() {
    let claim = |mode| {
        format!(
            "{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: c}}, spec: {{accessModes: [{mode}]}}}}\n---\n"
        )
    };
    let user = "{apiVersion: apps/v1, kind: Deployment, spec: {template: {spec: {volumes: [{persistentVolumeClaim: {claimName: c}}]}}}}";
    let holds = |files: &[&str]| -> Vec<_> {
        let manifests = load(&files.iter().map(|file| file.as_bytes()).collect::<Vec<_>>());
        let hold = |file: &ManifestFile| {
            Some(manifests.inventory.facts.mounts(&file.workloads.first()?.workload, &file.claims)[0].lock)
        };
        manifests.files.iter().filter_map(hold).collect()
    };
    use outlive_model::failover::VolumeLock::{Free, Node, Unknown};
    assert_eq!(holds(&[user, &claim("ReadWriteOnce")]), [Node]);
    assert_eq!(
        holds(&[&(claim("ReadWriteOnce") + user), &(claim("ReadWriteMany") + user), user]),
        [Node, Free, Unknown]
    );
}

#[test]
fn template_text_in_a_valid_document_does_not_hide_the_rest_of_a_broken_file() {
    let manifests =
        load(&[format!("data: |\n  {{{{- range .Alerts }}}}\n---#\n{POD}---\na: [\n").as_bytes()]);
    assert_eq!(manifests.files[0].workloads.len(), 1);
    assert!(
        matches!(&manifests.broken[..], [only] if !only.cause.contains("Helm")),
        "{:?}",
        manifests.broken
    );
}
