//! An image's manifest and configuration, under the names that Kyverno gives them.

use stile_policy::Review;
use stile_values::{Doc, Image, Node};

pub struct Metadata {
    written: String,
    image: Image,
    answer: Doc,
}

impl Metadata {
    pub fn fetch(review: &Review<'_>, written: &str) -> Result<Self, String> {
        let image = written.parse::<Image>().map_err(|error| error.to_string())?;
        let answer = review.image_metadata(&image).map_err(|error| error.to_string())?;
        let answer = answer.map_err(|reason| format!("cannot read the image {written}: {reason}"))?;
        Ok(Self { written: written.to_owned(), image, answer })
    }

    pub fn digest(&self) -> &str {
        self.part("digest").as_str().unwrap_or_default()
    }

    /// For the context entry `imageRegistry`.
    pub fn for_context(&self) -> Doc {
        let resolved = format!("{}/{}@{}", self.registry(), self.image.path(), self.digest());
        let parts = [("manifestList", "index"), ("manifest", "manifest"), ("configData", "config")];
        self.document(&[("resolvedImage", &*resolved)], &parts)
    }

    /// For CEL's `image.GetMetadata`.
    pub fn for_cel(&self) -> Doc {
        let tag = self.image.digest().is_none().then(|| self.identifier());
        let suffix = tag.map(|tag| format!(":{tag}")).unwrap_or_default();
        let resolved = format!("{}/{}{suffix}@{}", self.registry(), self.image.path(), self.digest());
        let mut texts = vec![("resolvedImage", &*resolved), ("digest", self.digest())];
        texts.extend(tag.map(|tag| ("tag", tag)));
        let mut parts = vec![("manifest", "manifest"), ("config", "config")];
        parts.extend((!self.part("index").is_null()).then_some(("imageIndex", "index")));
        self.document(&texts, &parts)
    }

    /// Each of `parts` is Kyverno's name, and the host's.
    fn document(&self, texts: &[(&str, &str)], parts: &[(&str, &str)]) -> Doc {
        let shared = [
            ("image", &*self.written),
            ("registry", self.registry()),
            ("repository", self.image.path()),
            ("identifier", self.identifier()),
        ];
        Doc::build(|out| {
            out.map(|out| {
                shared.iter().chain(texts).for_each(|(key, text)| out.key(key).string(text));
                parts.iter().for_each(|(key, part)| out.key(key).node(self.part(part)));
            })
        })
    }

    fn part(&self, name: &str) -> Node<'_> {
        self.answer.root().get(name).unwrap_or(Node::NULL)
    }

    fn registry(&self) -> &str {
        if self.image.registry() == "docker.io" { "index.docker.io" } else { self.image.registry() }
    }

    fn identifier(&self) -> &str {
        self.image.digest().or(self.image.tag()).unwrap_or("latest")
    }
}
