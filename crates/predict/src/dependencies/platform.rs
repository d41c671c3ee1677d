//! Recognises the cluster's DNS and its ingress controllers by their usual labels.

use outlive_model::cluster::Pod;

const DNS: [(&str, &str); 4] = [
    ("k8s-app", "kube-dns"),
    ("k8s-app", "coredns"),
    ("k8s-app", "rke2-coredns"),
    ("dns.operator.openshift.io/daemonset-dns", "default"),
];

/// Each pair is a controller's name, and the class that it usually serves.
const CONTROLLERS: [(&str, &str); 11] = [
    ("traefik", "traefik"),
    ("rke2-traefik", "traefik"),
    ("ingress-nginx", "nginx"),
    ("rke2-ingress-nginx", "nginx"),
    ("nginx-ingress", "nginx"),
    ("nginx-ingress-microk8s", "public"),
    ("haproxy-ingress", "haproxy"),
    ("kubernetes-ingress", "haproxy"),
    ("kong", "kong"),
    ("caddy-ingress-controller", "caddy"),
    ("istio-ingressgateway", "istio"),
];
/// A Gateway's own proxies carry its name in one of these.
const GATEWAY_LABELS: [&str; 2] =
    ["gateway.networking.k8s.io/gateway-name", "gateway.envoyproxy.io/owning-gateway-name"];

pub fn serves_dns(pod: &Pod) -> bool {
    DNS.iter().any(|&(key, value)| pod.labels().get(key) == Some(value))
}

/// Returns the class or the Gateway that the Pod serves, if the Pod is an ingress controller or a Gateway's proxy.
pub fn ingress_class(pod: &Pod) -> Option<&str> {
    let labels = pod.labels();
    if let Some(gateway) = GATEWAY_LABELS.iter().find_map(|key| labels.get(key)) {
        return Some(gateway);
    }
    // A chart gives its Jobs and its fallback page the controller's name too.
    if pod.spec().runs_once() || labels.get("app.kubernetes.io/component") == Some("default-backend") {
        return None;
    }
    let name = ["app.kubernetes.io/name", "app", "name"].into_iter().find_map(|key| labels.get(key))?;
    CONTROLLERS.iter().find(|(known, _)| *known == name).map(|(_, class)| *class)
}
