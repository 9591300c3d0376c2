//! OpenTelemetry traces. A review only queues its spans: another thread sends them, and a full queue drops them.

use std::time::{Duration, Instant, SystemTime};

use axum::http::{HeaderMap, Uri};
use opentelemetry::propagation::{Extractor, TextMapPropagator};
use opentelemetry::trace::{Span, SpanBuilder, SpanKind, Status, TraceContextExt, TracerProvider};
use opentelemetry::{Context, Key, KeyValue};
use opentelemetry_otlp::{ExporterBuildError, OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, SpanExporter, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{self as sdk, SdkTracer, SdkTracerProvider};
use reqwest::blocking::Client;
use stile_object::Request;
use stile_object::text::one_line;
use stile_pipeline::Decision;

use crate::metrics::Outcome;

const NAME: &str = "stile";
const PROTOCOL: &str = "http/protobuf";
/// A dead collector must not use up a Pod's grace period.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);
/// For text that the caller chose.
const MAX_ATTRIBUTE_BYTES: usize = 256;

/// An endpoint may hold a password, so none is quoted.
#[derive(Debug, thiserror::Error)]
pub enum TracesError {
    #[error("{0} is not an http:// or https:// URL")]
    Endpoint(String),
    #[error("{variable} is {value:?}, but Stile sends traces only as {PROTOCOL}, which collectors take on port 4318")]
    Protocol { variable: String, value: String },
    #[error("cannot set up the export of traces")]
    Exporter(#[from] ExporterBuildError),
    #[error("cannot make a client for the collector of traces")]
    Client(#[from] reqwest::Error),
}

#[derive(Clone)]
pub struct Traces {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
}

impl Traces {
    /// None unless the standard variables name a collector. It blocks, and needs a default rustls provider.
    pub fn from_env() -> Result<Option<Self>, TracesError> {
        let Some((variable, endpoint)) = exporter_setting("ENDPOINT") else { return Ok(None) };
        let is = |name, word| env(name).is_some_and(|value| value.eq_ignore_ascii_case(word));
        if is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none") {
            return Ok(None);
        }
        if let Some((variable, value)) = exporter_setting("PROTOCOL")
            && !value.eq_ignore_ascii_case(PROTOCOL)
        {
            return Err(TracesError::Protocol { variable, value });
        }
        let client = match endpoint.parse::<Uri>().as_ref().ok().and_then(Uri::scheme_str) {
            // This must work in an image that has no trust store.
            Some("http") => Client::builder().tls_certs_only([]),
            Some("https") => Client::builder(),
            _ => return Err(TracesError::Endpoint(variable)),
        };
        let timeout = exporter_setting("TIMEOUT").and_then(|(_, milliseconds)| milliseconds.parse().ok());
        let client = client.timeout(timeout.map_or(OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, Duration::from_millis));
        let exporter = SpanExporter::builder().with_http().with_http_client(client.build()?).build()?;
        let provider = SdkTracerProvider::builder().with_resource(resource()).with_batch_exporter(exporter).build();
        Ok(Some(Self { tracer: provider.tracer(NAME), provider }))
    }

    /// Sends the spans that are still queued. It blocks.
    pub fn shutdown(&self) {
        if let Err(error) = self.provider.shutdown_with_timeout(FLUSH_TIMEOUT) {
            tracing::warn!("the last traces were not sent: {error}");
        }
    }

    /// None if the sampler leaves this review out.
    pub(crate) fn start(&self, path: &'static str, headers: &HeaderMap) -> Option<ReviewSpan<'_>> {
        let parent = TraceContextPropagator::new().extract_with_context(&Context::new(), &Headers(headers));
        let started = (Instant::now(), SystemTime::now());
        let span = SpanBuilder::from_name(format!("POST {path}")).with_kind(SpanKind::Server);
        let span = span.with_start_time(started.1).start_with_context(&self.tracer, &parent);
        span.is_recording().then(|| ReviewSpan { tracer: &self.tracer, span, started, outcome: Outcome::Abandoned })
    }
}

fn env(name: &str) -> Option<String> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into_owned())
}

/// The variable and its value. The one for traces wins over the one for every signal.
fn exporter_setting(setting: &str) -> Option<(String, String)> {
    let variables = ["TRACES_", ""].map(|signal| format!("OTEL_EXPORTER_OTLP_{signal}{setting}"));
    variables.into_iter().find_map(|variable| env(&variable).map(|value| (variable, value)))
}

fn resource() -> Resource {
    let detected = Resource::builder().build().get(&Key::new("service.name")).map(|name| name.to_string());
    let name = env("OTEL_SERVICE_NAME").or(detected.filter(|name| !name.starts_with("unknown_service")));
    Resource::builder().with_service_name(name.unwrap_or_else(|| NAME.into())).build()
}

struct Headers<'a>(&'a HeaderMap);

impl Extractor for Headers<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.to_str().ok()
    }

    fn keys(&self) -> Vec<&str> {
        self.0.keys().map(|key| key.as_str()).collect()
    }
}

/// The span of one review. It ends when it is dropped.
pub(crate) struct ReviewSpan<'a> {
    tracer: &'a SdkTracer,
    span: sdk::Span,
    /// One moment by both clocks.
    started: (Instant, SystemTime),
    pub outcome: Outcome,
}

impl ReviewSpan<'_> {
    pub fn describe(&mut self, request: &Request) {
        let head = &request.head;
        let attributes = [
            ("stile.kind", head.kind.as_str()),
            ("stile.operation", head.operation.as_str()),
            ("k8s.namespace.name", &head.namespace),
        ];
        for (key, value) in attributes.into_iter().filter(|(_, value)| !value.is_empty()) {
            self.span.set_attribute(KeyValue::new(key, one_line(value.into(), MAX_ATTRIBUTE_BYTES)));
        }
    }

    /// A child for each evaluation. Messages are left out, since they may quote the object.
    pub fn add_runs(&self, decision: &Decision) {
        let parent = Context::new().with_remote_span_context(self.span.span_context().clone());
        for run in &decision.runs {
            let start = self.started.1 + run.started.saturating_duration_since(self.started.0);
            let (policy, hook) = (&run.policy, run.hook.as_str());
            SpanBuilder::from_name(format!("{hook} {policy}"))
                .with_attributes([KeyValue::new("stile.policy", policy.clone()), KeyValue::new("stile.hook", hook)])
                .with_start_time(start)
                .start_with_context(self.tracer, &parent)
                .end_with_timestamp(start + run.elapsed);
        }
    }
}

impl Drop for ReviewSpan<'_> {
    fn drop(&mut self) {
        self.span.set_attribute(KeyValue::new("stile.outcome", self.outcome.label()));
        if !matches!(self.outcome, Outcome::Allowed | Outcome::Denied) {
            self.span.set_status(Status::error("no verdict"));
        }
    }
}
