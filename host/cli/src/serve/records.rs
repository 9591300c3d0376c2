//! The flags for decision records.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use stile_webhook::{Destination, RecordOptions, Records};

#[derive(clap::Args)]
pub struct RecordArgs {
    /// Where to append a line of JSON for each decision that denied, changed, waived or failed; - is standard output
    #[arg(long, value_name = "FILE|-|off", default_value = "-")]
    decision_log: PathBuf,

    /// Record every decision
    #[arg(long)]
    decision_log_all: bool,

    /// Put the whole request, less any Secret's data, in each record, for `stile replay`
    #[arg(long)]
    record_requests: bool,
}

impl RecordArgs {
    pub fn start(&self) -> Result<Option<Records>> {
        let options = RecordOptions { all: self.decision_log_all, with_requests: self.record_requests };
        let destination = match self.decision_log.to_str() {
            Some("off") => {
                let has_more = options.all || options.with_requests;
                ensure!(!has_more, "--decision-log-all and --record-requests need a --decision-log that is not off");
                return Ok(None);
            }
            Some("-") => Destination::Stdout,
            _ => Destination::File(self.decision_log.clone()),
        };
        let records = Records::start(destination, options);
        records.map(Some).with_context(|| format!("--decision-log {}", self.decision_log.display()))
    }
}
