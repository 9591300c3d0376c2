//! An image reference as Kyverno splits it: `nginx` is `docker.io/nginx:latest`, with no `library/`.

/// A part that the reference lacks is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    pub registry: String,
    pub path: String,
    /// The last segment of the path.
    pub name: String,
    pub tag: String,
    pub digest: String,
}

pub fn image(text: &str) -> Result<Image, String> {
    let is_host = |first: &str| {
        first == "localhost" || first.contains(|letter: char| matches!(letter, '.' | ':') || letter.is_uppercase())
    };
    let (registry, rest) = text.split_once('/').filter(|(first, _)| is_host(first)).unwrap_or(("docker.io", text));
    let checked = format!("{registry}/{rest}").parse::<stile_values::Image>().map_err(|error| error.to_string())?;
    let path = rest.split([':', '@']).next().unwrap_or_default();
    Ok(Image {
        registry: registry.to_owned(),
        path: path.to_owned(),
        name: path.rsplit('/').next().unwrap_or_default().to_owned(),
        tag: checked.tag().unwrap_or(if checked.digest().is_some() { "" } else { "latest" }).to_owned(),
        digest: checked.digest().unwrap_or_default().to_owned(),
    })
}

impl Image {
    /// With the digest if it has one, and else with the tag.
    pub fn reference(&self) -> String {
        let Self { registry, path, tag, digest, .. } = self;
        if digest.is_empty() { format!("{registry}/{path}:{tag}") } else { format!("{registry}/{path}@{digest}") }
    }
}
