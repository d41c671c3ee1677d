//! What the two ServiceAccounts may and may not do.

use crate::installed;

#[test]
fn each_account_may_do_its_job_and_nothing_near_it() {
    let lab = installed();
    for (account, request, answer) in [
        ("outlive", "watch persistentvolumeclaims -A", "yes"),
        ("outlive", "watch pods -A", "yes"),
        ("outlive", "watch configmaps -n outlive-system", "yes"),
        ("outlive", "create events -n default", "yes"),
        ("outlive", "list configmaps -n default", "no"),
        ("outlive", "watch secrets/outlive-tls -n outlive-system", "yes"),
        ("outlive", "watch secrets/other -n outlive-system", "no"),
        ("outlive", "list secrets -n outlive-system", "no"),
        ("outlive", "patch deployments -n default", "no"),
        ("outlive", "patch validatingwebhookconfigurations/outlive", "no"),
        ("outlive-certs", "update secrets/outlive-tls -n outlive-system", "yes"),
        ("outlive-certs", "patch mutatingwebhookconfigurations/outlive", "yes"),
        ("outlive-certs", "get secrets/other -n outlive-system", "no"),
        ("outlive-certs", "list secrets -n outlive-system", "no"),
        ("outlive-certs", "create secrets -n default", "no"),
        ("outlive-certs", "patch mutatingwebhookconfigurations/other", "no"),
        ("outlive-certs", "create mutatingwebhookconfigurations", "no"),
    ] {
        let asked =
            lab.kubectl(&format!("auth can-i {request} --as system:serviceaccount:outlive-system:{account}"));
        assert_eq!(asked.stdout.trim(), answer, "{account}: {request}");
    }
}
