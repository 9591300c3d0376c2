//! Where decision records go.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use stile_webhook::{Destination, RecordOptions, Records};

pub struct DecisionLog {
    /// A file, `-` for standard output, or `off`.
    pub path: PathBuf,
    pub options: RecordOptions,
}

impl DecisionLog {
    pub(crate) fn start(&self) -> Result<Option<Records>> {
        let options = self.options;
        let destination = match self.path.to_str() {
            Some("off") => {
                let has_more = options.all || options.with_requests;
                ensure!(!has_more, "--decision-log-all and --record-requests need a --decision-log that is not off");
                return Ok(None);
            }
            Some("-") => Destination::Stdout,
            _ => Destination::File(self.path.clone()),
        };
        let records = Records::start(destination, options);
        records.map(Some).with_context(|| format!("--decision-log {}", self.path.display()))
    }
}
