//! One image while it is verified.

use serde_json::Value as Json;
use stile_policy::Review;
use stile_values::{Image, Node};

use super::{Verdict, unable};

pub struct Subject<'r> {
    review: &'r Review<'r>,
    /// It has a digest from the first answer on, so that every later one is about the same content.
    image: Image,
    /// Where signatures are, unless an attestor says otherwise.
    repository: String,
}

impl<'r> Subject<'r> {
    pub fn new(review: &'r Review<'r>, image: Image, repository: String) -> Self {
        Self { review, image, repository }
    }

    pub fn digest(&self) -> Option<&str> {
        self.image.digest()
    }

    pub fn signature(&mut self, signers: Json) -> Verdict<()> {
        match self.review.verify_image(&self.image, self.located(signers)).map_err(unable)? {
            Ok(digest) => self.pin(&digest).map(Ok),
            Err(reason) => Ok(Err(reason)),
        }
    }

    /// The in-toto statements of one predicate type.
    pub fn statements(&mut self, mut signers: Json, predicate_type: &str) -> Verdict<Vec<Node<'static>>> {
        signers["predicateType"] = predicate_type.into();
        let answer = match self.review.attestations(&self.image, self.located(signers)).map_err(unable)? {
            // Values borrow from it, and the whole instance is thrown away after this request.
            Ok(answer) => Box::leak(Box::new(answer)).root(),
            Err(reason) => return Ok(Err(reason)),
        };
        self.pin(answer.str_at("/digest").unwrap_or_default())?;
        let statements = answer.all_at("/statements/*");
        Ok(if statements.is_empty() { Err("there is none".into()) } else { Ok(statements) })
    }

    fn located(&self, mut signers: Json) -> Json {
        if !self.repository.is_empty() && signers.get("repository").is_none() {
            signers["repository"] = self.repository.as_str().into();
        }
        signers
    }

    fn pin(&mut self, digest: &str) -> Result<(), stile_jmespath::Error> {
        if self.image.digest().is_none() {
            self.image = format!("{}@{digest}", self.image).parse::<Image>().map_err(unable)?;
        }
        Ok(())
    }
}
