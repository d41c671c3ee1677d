//! Reads a container's image name, and the registry that a node pulls it from.

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PullPolicy {
    Always,
    IfNotPresent,
    Never,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Image {
    /// This is the name that [`normalized_name`] returns.
    pub name: Box<str>,
    pub pull: PullPolicy,
}

impl Image {
    pub fn new(name: &str, policy: &str) -> Image {
        let name = normalized_name(name);
        let pull = match policy {
            "Never" => PullPolicy::Never,
            "Always" => PullPolicy::Always,
            "" if name.ends_with(":latest") => PullPolicy::Always,
            _ => PullPolicy::IfNotPresent,
        };
        Image { name, pull }
    }

    /// Returns the registry's host, perhaps with a port. Returns `None` for Docker Hub.
    pub fn registry(&self) -> Option<&str> {
        let (first, _) = self.name.split_once('/')?;
        let is_a_host = first.contains(['.', ':']) || first == "localhost";
        if is_a_host { Some(first) } else { None }
    }
}

/// Gives a Pod's `app` and a Node's `docker.io/library/app:latest` the same spelling. A digest replaces a tag.
pub fn normalized_name(image: &str) -> Box<str> {
    let image = image.trim_start_matches("docker.io/").trim_start_matches("library/");
    let (tagged, digest) = image.split_once('@').map_or((image, None), |(name, digest)| (name, Some(digest)));
    let tag = tagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    match (tag, digest) {
        (_, Some(digest)) => format!("{}@{digest}", tag.map_or(tagged, |(name, _)| name)).into(),
        (Some(_), None) => image.into(),
        (None, None) => format!("{image}:latest").into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_spellings_of_one_image_get_the_same_name() {
        assert_eq!(normalized_name("app"), normalized_name("docker.io/library/app:latest"));
        assert_eq!(
            normalized_name("r.example:5000/app:1@sha256:ab"),
            normalized_name("r.example:5000/app@sha256:ab")
        );
        assert_eq!(&*normalized_name("localhost:5000/app"), "localhost:5000/app:latest");
        let registry = |name| Image::new(name, "").registry().map(String::from);
        assert_eq!([registry("team/app"), registry("r.example/app")], [None, Some("r.example".into())]);
    }
}
