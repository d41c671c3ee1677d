//! Tests that the host paths of healthy storage systems make no forecast unknown.

use crate::outlive;

#[test]
fn no_node_of_a_healthy_longhorn_or_rook_site_has_a_forecast_that_rests_on_a_host_path() {
    for site in ["tests/faults/stack/healthy-k3s-longhorn.yaml", "tests/faults/stack/healthy-rook.yaml"] {
        for node in ["n1", "n2", "n3"] {
            for flags in [&[][..], &["--drain"], &["--release-after", "21"]] {
                let output = outlive(&[&["what-if", node, "--from", site, "-o", "json"], flags].concat(), "");
                assert!(output.stdout.contains("\"recovers\""), "{output}");
                for cause in ["\"host-data\"", "\"host-device\""] {
                    assert!(!output.stdout.contains(cause), "{output}");
                }
            }
        }
    }
}
