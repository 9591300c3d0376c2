//! A `stile serve` that listens, however it was started.

use std::net::SocketAddr;

use reqwest::blocking::{Body, Client, Response};
use serde_json::Value;

use crate::{Answer, Process};

/// The process, which is killed on drop, and the way to reach it.
pub struct Endpoint {
    pub process: Process,
    pub address: SocketAddr,
    pub client: Client,
}

impl Endpoint {
    pub fn url(&self, path: &str) -> String {
        format!("https://{}{path}", self.address)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Response {
        self.client.get(self.url(path)).send().expect("an answer to a GET")
    }

    /// Posts any bytes as JSON.
    #[track_caller]
    pub fn post(&self, path: &str, body: impl Into<Body>) -> Response {
        let request = self.client.post(self.url(path)).header("content-type", "application/json");
        request.body(body).send().expect("an answer to a POST")
    }

    /// Posts an AdmissionReview to `path`, which may have a query.
    #[track_caller]
    pub fn review(&self, path: &str, review: &Value) -> Answer {
        let response = self.post(path, review.to_string());
        let (status, body) = (response.status(), response.text().expect("the body of an answer"));
        assert_eq!(status, 200, "{body}");
        Answer::to(review, &serde_json::from_str(&body).expect("an answer in JSON"))
    }

    #[track_caller]
    pub fn mutate(&self, review: &Value) -> Answer {
        self.review("/mutate", review)
    }

    #[track_caller]
    pub fn validate(&self, review: &Value) -> Answer {
        self.review("/validate", review)
    }

    #[track_caller]
    pub fn admit(&self, review: &Value) -> Answer {
        self.review("/admit", review)
    }

    /// The sum of the series whose name and labels start with `prefix`, if there are any.
    #[track_caller]
    pub fn metric(&self, prefix: &str) -> Option<f64> {
        let metrics = self.get("/metrics").text().expect("the metrics");
        let series = metrics.lines().filter(|line| line.starts_with(prefix));
        series.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).reduce(|sum, value| sum + value)
    }

    /// All that it has printed so far.
    pub fn log(&self) -> String {
        self.process.log()
    }

    pub fn wait_until_ready(&mut self) {
        let request = self.client.get(self.url("/readyz"));
        self.process.wait_for("stile to be ready", |_| {
            let response = request.try_clone().expect("a request with no body").send();
            response.and_then(Response::error_for_status).map_err(|error| format!("{error:?}"))
        });
    }
}
