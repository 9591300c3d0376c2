//! A webhook's answer, read as an API server reads it.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Answer {
    /// The whole AdmissionResponse.
    pub response: Value,
    pub allowed: bool,
    /// `status.message`, or nothing.
    pub message: String,
    pub warnings: Vec<String>,
    /// The operations of the JSON Patch; none if there is no patch.
    pub patch: Vec<Value>,
    /// The request's object, with the patch applied.
    pub object: Value,
}

impl Answer {
    /// Reads `reply`, and panics at whatever an API server would count as a failed call.
    #[track_caller]
    pub fn to(review: &Value, reply: &Value) -> Self {
        let response = reply["response"].clone();
        assert_eq!(reply["apiVersion"], "admission.k8s.io/v1");
        assert_eq!(reply["kind"], "AdmissionReview");
        assert_eq!(response["uid"], review["request"]["uid"]);
        let mut object = review["request"]["object"].clone();
        let mut patch = Vec::new();
        if let Some(encoded) = response.get("patch") {
            assert_eq!(response["patchType"], "JSONPatch");
            let json = BASE64_STANDARD.decode(encoded.as_str().expect("a patch as a string")).expect("base64");
            patch = serde_json::from_slice(&json).expect("a list of operations");
            let operations: json_patch::Patch = serde_json::from_slice(&json).expect("a JSON Patch");
            json_patch::patch(&mut object, &operations).unwrap_or_else(|error| panic!("{error}, in {operations}"));
        } else {
            assert_eq!(response.get("patchType"), None, "a patchType with no patch");
        }
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        Self {
            allowed: response["allowed"].as_bool().expect("a verdict"),
            message: text(&response["status"]["message"]),
            warnings: response["warnings"].as_array().into_iter().flatten().map(text).collect(),
            patch,
            object,
            response,
        }
    }

    #[track_caller]
    pub fn expect_allowed(self) -> Self {
        assert!(self.allowed, "denied: {}", self.message);
        self
    }

    /// Asserts a denial whose message holds every one of `parts`.
    #[track_caller]
    pub fn expect_denied(self, parts: &[&str]) -> Self {
        assert!(!self.allowed, "allowed: {}", self.response);
        crate::assert_mentions(&self.message, parts);
        self
    }

    /// Asserts that the object is allowed as it came.
    #[track_caller]
    pub fn expect_unchanged(self) -> Self {
        assert!(self.response.get("patch").is_none(), "patched: {}", Value::from(self.patch));
        self.expect_allowed()
    }

    /// Where each operation of the patch applies.
    pub fn patched_paths(&self) -> Vec<&str> {
        self.patch.iter().filter_map(|operation| operation["path"].as_str()).collect()
    }
}
