//! A running webhook, Stile or a peer, that is to enforce the twenty rules.

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::Value;
use stile_tests::objects::documents;
use stile_tests::{Certificate, Endpoint, Server, Workspace};

use crate::load::{Admission, Call, Figures, Load};
use crate::open_loop::OpenLoop;
use crate::rules::Rule;

pub struct Contender {
    pub endpoint: Endpoint,
    pub certificate: Certificate,
    /// An admission is a call to each.
    pub paths: Vec<String>,
    pub _files: Workspace,
}

impl Contender {
    pub fn stile(resources: &[Value]) -> Self {
        Self::stile_with_context(resources, &[])
    }

    /// `objects` are what the cluster holds.
    pub fn stile_with_context(resources: &[Value], objects: &[Value]) -> Self {
        let start = || {
            let server = Server::builder().config(&documents(resources)).file("context.yaml", documents(objects));
            server.args(["--context", "context.yaml"]).start()
        };
        // The first fills the cache, so that the compiler's memory is not counted.
        drop(start());
        let (endpoint, certificate, _files) = start().into_parts();
        Self { endpoint, certificate, paths: vec!["/validate".into()], _files }
    }

    pub fn allows(&self, review: &Value) -> Result<bool> {
        for path in &self.paths {
            let reply: Value = self.endpoint.post(path, review.to_string()).error_for_status()?.json()?;
            if reply["response"]["allowed"] != true {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// An error unless it allows the review, and denies a breach of each rule.
    pub fn check_verdicts(&self, rules: &[Rule], review: &Value) -> Result<()> {
        ensure!(self.allows(review)?, "a Pod that breaks no rule is denied");
        for rule in rules {
            let mut broken = review.clone();
            broken["request"]["object"] = rule.broken_by(&review["request"]["object"]);
            ensure!(!self.allows(&broken)?, "a Pod that breaks {} is allowed", rule.name);
        }
        Ok(())
    }

    fn admissions(&self, reviews: &[Value]) -> Result<Vec<Admission>> {
        let calls = |review: &Value| -> Result<Vec<Call>> {
            self.paths.iter().map(|path| Ok(Call::rehearse(&self.endpoint, path, &review.to_string())?.0)).collect()
        };
        reviews.iter().map(|review| calls(review).map(Admission)).collect()
    }

    pub fn top_rate(&self, load: Load, reviews: &[Value]) -> Result<Figures> {
        load.measure_trusting(&self.certificate.client_config(), &self.endpoint, self.admissions(reviews)?)
    }

    pub fn open_loop(&self, reviews: &[Value]) -> Result<OpenLoop> {
        OpenLoop::connect(self.endpoint.address, self.certificate.client_config(), Arc::from(self.admissions(reviews)?))
    }
}

/// The median of three rounds for each. They take turns, so that a machine whose speed drifts is fair to all.
pub fn top_rates(contenders: &[&Contender], load: Load, reviews: &[Value]) -> Result<Vec<Figures>> {
    let mut rounds: Vec<Vec<Figures>> = contenders.iter().map(|_| Vec::new()).collect();
    for _ in 0..3 {
        for (contender, rounds) in contenders.iter().zip(&mut rounds) {
            rounds.push(contender.top_rate(load, reviews)?);
        }
    }
    rounds.iter_mut().for_each(|rounds| rounds.sort_by(|a, b| a.per_second.total_cmp(&b.per_second)));
    Ok(rounds.into_iter().map(|mut rounds| rounds.swap_remove(1)).collect())
}
