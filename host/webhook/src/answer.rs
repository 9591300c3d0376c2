//! The AdmissionReview that answers a request.

use axum::http::header::{CONTENT_TYPE, HeaderValue};
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use stile_object::Request;
use stile_pipeline::Phase;
use stile_values::{PatchOp, write_json_string};

use crate::report::ReviewResult;
use crate::{annotations, audit};

/// A buffer up to this size is not worth shrinking.
const SPARE_BYTES: usize = 4 << 10;

/// The API server takes a patch beside a denial, or from a validating webhook, for a failed call.
pub(crate) fn review(request: &Request, phase: Phase, verdict: &ReviewResult) -> String {
    let mut json = String::with_capacity(256);
    json.push_str(r#"{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":"#);
    write_json_string(&mut json, &request.head.uid);
    if verdict.allowed() {
        json.push_str(r#","allowed":true"#);
        if phase != Phase::Validate && !verdict.decision.patch.is_empty() {
            json.push_str(r#","patchType":"JSONPatch","patch":""#);
            BASE64_STANDARD.encode_string(PatchOp::to_json(&verdict.decision.patch), &mut json);
            json.push('"');
        }
    } else {
        json.push_str(r#","allowed":false,"status":{"status":"Failure","reason":"Forbidden","code":403,"message":"#);
        write_json_string(&mut json, &verdict.denial(request));
        json.push('}');
    }
    let own = audit::annotations(&verdict.decision, verdict.allowed()).into_iter();
    let annotations: Vec<(String, String)> =
        own.map(|(key, value)| (key.into(), value)).chain(annotations::of_policies(&verdict.decision)).collect();
    for (index, (key, value)) in annotations.iter().enumerate() {
        json.extend([if index == 0 { r#","auditAnnotations":{""# } else { r#",""# }, key.as_str(), r#"":"#]);
        write_json_string(&mut json, value);
    }
    json.push_str(if annotations.is_empty() { "" } else { "}" });
    let warnings = verdict.warnings();
    for (index, warning) in warnings.iter().enumerate() {
        json.push_str(if index == 0 { r#","warnings":["# } else { "," });
        write_json_string(&mut json, warning);
    }
    json.push_str(if warnings.is_empty() { "}}" } else { "]}}" });
    // Until it is read, an answer is counted by its length.
    json.shrink_to(SPARE_BYTES);
    json
}

pub(crate) fn json_response(json: String) -> Response {
    let mut response = Response::new(json.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
