//! Why a request gets no verdict. The webhook's `failurePolicy` then decides.

use axum::http::StatusCode;
use axum::http::header::{HeaderValue, RETRY_AFTER};
use axum::response::Response;
use stile_object::RequestError;
use stile_values::{MAX_REVIEW_BYTES, write_json_string};

use crate::answer::json_response;
use crate::clients::Unauthorized;
use crate::limits::{MAX_BUFFERED_BYTES, MAX_REVIEWS};
use crate::metrics::Outcome;
use stile_object::text;

const MAX_MESSAGE_BYTES: usize = 1024;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("Stile requires a client certificate for reviews, and {0}")]
    Unauthorized(Unauthorized),
    #[error("Stile is still loading its policies")]
    NotReady,
    #[error("Stile is overloaded: it is at its limit of {MAX_REVIEWS} reviews at once")]
    TooManyReviews,
    #[error("Stile is overloaded: reviews are coming faster than it can judge them")]
    Backlog,
    #[error("Stile is overloaded: it is near its limit of {} MiB of reviews at once", MAX_BUFFERED_BYTES >> 20)]
    TooManyBytes,
    #[error(
        "Stile is overloaded: it is near its limit of connections, or of {} MiB of reviews, and this review is slow to arrive",
        MAX_BUFFERED_BYTES >> 20
    )]
    Stalled,
    #[error("the review is larger than the limit of {} MiB", MAX_REVIEW_BYTES >> 20)]
    TooLarge,
    #[error("the review did not arrive within the request's timeout")]
    SlowBody,
    #[error("the review could not be judged within the request's timeout")]
    OutOfTime,
    #[error("the request's body is cut short or wrongly framed")]
    BrokenBody,
    #[error("the timeout in the URL is not a positive duration such as 10s")]
    BadTimeout,
    #[error(transparent)]
    Malformed(RequestError),
    #[error("Stile has no such path; reviews go to /mutate, /validate or /admit")]
    UnknownPath,
}

impl Refusal {
    fn status(&self) -> StatusCode {
        match self {
            Self::Unauthorized(_) => StatusCode::FORBIDDEN,
            Self::NotReady => StatusCode::SERVICE_UNAVAILABLE,
            Self::TooManyReviews | Self::Backlog | Self::TooManyBytes | Self::Stalled => StatusCode::TOO_MANY_REQUESTS,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::UnknownPath => StatusCode::NOT_FOUND,
            Self::SlowBody | Self::OutOfTime => StatusCode::REQUEST_TIMEOUT,
            Self::BrokenBody | Self::BadTimeout | Self::Malformed(_) => StatusCode::BAD_REQUEST,
        }
    }

    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Unauthorized(_) => Outcome::Unauthorized,
            Self::NotReady => Outcome::NotReady,
            Self::TooManyReviews | Self::Backlog | Self::TooManyBytes | Self::Stalled => Outcome::Shed,
            _ => Outcome::Invalid,
        }
    }

    /// A Kubernetes Status, whose message the API server passes on to its own client.
    pub fn to_response(&self) -> Response {
        let code = self.status().as_u16();
        let mut json = format!(r#"{{"apiVersion":"v1","kind":"Status","status":"Failure","code":{code},"message":"#);
        write_json_string(&mut json, &text::one_line(self.to_string(), MAX_MESSAGE_BYTES));
        json.push('}');
        let mut response = json_response(json);
        *response.status_mut() = self.status();
        if matches!(self.outcome(), Outcome::NotReady | Outcome::Shed) {
            // With this the API server tries again, for as long as its timeout lasts.
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}
