//! Reads the host names under which Ingresses, HTTPRoutes and Traefik's IngressRoutes expose Services.

mod traefik_rule;

use crate::object::meta::Meta;
use crate::object::{List, fields};

/// This stands for the host of a rule that matches every host.
const ANY_HOST: &str = "*";

#[derive(Debug, Clone, PartialEq)]
pub struct ExternalRoute {
    pub host: String,
    /// This is the Service's namespace.
    pub namespace: String,
    pub service: String,
    /// This is the Ingress's class, or the name of the HTTPRoute's Gateway. It may be empty.
    pub class_or_gateway: String,
}

fields! {
    pub struct IngressJson {
        pub metadata: Meta,
        pub spec: IngressSpecJson,
    }

    pub struct IngressSpecJson {
        pub ingress_class_name: String,
        pub default_backend: IngressBackendJson,
        pub rules: List<IngressRuleJson>,
    }

    pub struct IngressRuleJson {
        pub host: String,
        pub http: IngressPathsJson,
    }

    pub struct IngressPathsJson {
        pub paths: List<IngressPathJson>,
    }

    pub struct IngressPathJson {
        pub backend: IngressBackendJson,
    }

    pub struct IngressBackendJson {
        pub service: Option<RouteReferenceJson>,
    }

    pub struct HttpRouteJson {
        pub metadata: Meta,
        pub spec: HttpRouteSpecJson,
    }

    pub struct HttpRouteSpecJson {
        pub hostnames: List<String>,
        pub parent_refs: List<RouteReferenceJson>,
        pub rules: List<HttpRouteRuleJson>,
    }

    pub struct HttpRouteRuleJson {
        pub backend_refs: List<RouteReferenceJson>,
    }

    pub struct IngressRouteJson {
        pub metadata: Meta,
        pub spec: IngressRouteSpecJson,
    }

    pub struct IngressRouteSpecJson {
        pub routes: List<IngressRouteRuleJson>,
    }

    pub struct IngressRouteRuleJson {
        #[serde(rename = "match")]
        pub rule: String,
        pub services: List<RouteReferenceJson>,
    }

    pub struct RouteReferenceJson {
        pub kind: String,
        pub namespace: String,
        pub name: String,
    }
}

impl ExternalRoute {
    fn new(meta: &Meta, host: &str, service: &RouteReferenceJson, class_or_gateway: &str) -> ExternalRoute {
        let namespace = if service.namespace.is_empty() { &meta.namespace } else { &service.namespace };
        ExternalRoute {
            host: if host.is_empty() { ANY_HOST } else { host }.into(),
            namespace: namespace.clone(),
            service: service.name.clone(),
            class_or_gateway: class_or_gateway.into(),
        }
    }
}

impl IngressJson {
    pub fn routes(&self) -> Vec<ExternalRoute> {
        let IngressJson { metadata, spec } = self;
        let class =
            metadata.annotations.get("kubernetes.io/ingress.class").unwrap_or(&spec.ingress_class_name);
        let mut backends = vec![("", &spec.default_backend)];
        for rule in spec.rules.iter() {
            backends.extend(rule.http.paths.iter().map(|path| (rule.host.as_str(), &path.backend)));
        }
        let route = |(host, backend): (&str, &IngressBackendJson)| {
            Some(ExternalRoute::new(metadata, host, backend.service.as_ref()?, class))
        };
        backends.into_iter().filter_map(route).collect()
    }
}

impl HttpRouteJson {
    pub fn routes(&self) -> Vec<ExternalRoute> {
        let HttpRouteJson { metadata, spec } = self;
        let gateway = spec.parent_refs.first().map_or("", |parent| &parent.name);
        let hosts = if spec.hostnames.is_empty() { &[String::new()][..] } else { &spec.hostnames };
        let backends = spec.rules.iter().flat_map(|rule| &*rule.backend_refs);
        let mut routes = Vec::new();
        for service in backends.filter(|backend| matches!(&*backend.kind, "" | "Service")) {
            routes.extend(hosts.iter().map(|host| ExternalRoute::new(metadata, host, service, gateway)));
        }
        routes
    }
}

impl IngressRouteJson {
    pub fn routes(&self) -> Vec<ExternalRoute> {
        // A name such as `api@internal` belongs to another of Traefik's providers.
        let is_a_service = |backend: &&RouteReferenceJson| {
            matches!(&*backend.kind, "" | "Service") && !backend.name.contains('@')
        };
        let mut routes = Vec::new();
        for route in self.spec.routes.iter() {
            let hosts = traefik_rule::hosts(&route.rule);
            for service in route.services.iter().filter(is_a_service) {
                routes.extend(
                    hosts.iter().map(|host| ExternalRoute::new(&self.metadata, host, service, "traefik")),
                );
            }
        }
        routes
    }
}
