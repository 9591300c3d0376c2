//! The flags that several commands share.

use std::path::PathBuf;

use clap::builder::{NonEmptyStringValueParser, PossibleValue, PossibleValuesParser, TypedValueParser};
use jiff::Timestamp;
use stile_analysis::LiveSources;
use stile_loader::{KeyFile, RegistryOptions, Sources};
use stile_object::Requester;
use stile_report::{FORMATS, Format, ReportOptions};

#[derive(Clone, Debug, Default, clap::Args)]
pub struct SourceArgs {
    /// A file or folder of Stile resources [default: pod-security, `baseline` enforced and `restricted` as warnings]
    #[arg(short = 'c', long = "config", value_name = "PATH")]
    config: Vec<PathBuf>,
    /// A file or folder of cluster objects: Namespaces for their labels, CRDs for their schemas, and any for lookups
    #[arg(long, value_name = "PATH")]
    context: Vec<PathBuf>,
    #[command(flatten)]
    keys: KeyArgs,
    #[command(flatten)]
    registry: RegistryArgs,
}

impl SourceArgs {
    pub fn options(self) -> Sources {
        Sources {
            config: self.config,
            context: self.context,
            keys: self.keys.file(),
            registry: self.registry.options(),
        }
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct KeyArgs {
    /// The keys that sign and verify grants, one on each line; the first signs
    #[arg(long, value_name = "FILE")]
    grant_key: Option<PathBuf>,
}

impl KeyArgs {
    pub fn file(self) -> KeyFile {
        KeyFile(self.grant_key)
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct RegistryArgs {
    /// A PEM file of certificates to trust for registries, besides the system's; may be repeated
    #[arg(long, value_name = "FILE", env = "STILE_REGISTRY_CA")]
    registry_ca: Vec<PathBuf>,
    /// A registry, with its port, to reach without TLS; may be repeated. Loopback needs none
    #[arg(long, value_name = "HOST", env = "STILE_PLAIN_HTTP", value_delimiter = ',')]
    plain_http: Vec<String>,
    /// Sigstore's trusted_root.json, for checks of images' signatures that name no trust root
    #[arg(long, value_name = "FILE", env = "STILE_SIGSTORE_TRUST_ROOT")]
    sigstore_trust_root: Option<PathBuf>,
}

impl RegistryArgs {
    pub fn options(&self) -> RegistryOptions {
        RegistryOptions {
            ca_files: self.registry_ca.clone(),
            plain_http: self.plain_http.clone(),
            trust_root: self.sigstore_trust_root.clone(),
        }
    }
}

#[derive(clap::Args)]
pub struct LiveArgs {
    /// A file or folder of Stile resources: policies in place of the cluster's, and Exemptions beside its own
    #[arg(short = 'c', long = "config", value_name = "PATH")]
    config: Vec<PathBuf>,

    #[command(flatten)]
    keys: KeyArgs,

    #[command(flatten)]
    registry: RegistryArgs,
}

impl LiveArgs {
    pub fn options(self) -> LiveSources {
        LiveSources { config: self.config, keys: self.keys.file(), registry: self.registry.options() }
    }
}

#[derive(clap::Args)]
pub struct RequesterArgs {
    /// The user who applies the objects
    #[arg(long = "as", value_name = "USER", default_value = "stile-check", value_parser = NonEmptyStringValueParser::new())]
    user: String,

    /// A group of that user; may be repeated
    #[arg(long = "as-group", value_name = "GROUP")]
    groups: Vec<String>,
}

impl RequesterArgs {
    pub fn requester(&self) -> Requester {
        Requester::impersonated(&self.user, &self.groups)
    }
}

#[derive(clap::Args)]
pub struct ReportArgs {
    /// The form of the report
    #[arg(short, long, value_parser = format(), default_value = FORMATS[0].name)]
    output: Format,

    /// What makes the exit code 1
    #[arg(long, value_enum, default_value = "deny")]
    fail_on: FailOn,

    /// The time at which Exemptions and Kueue Workloads are judged, such as 2030-01-31T12:00:00Z [default: the present]
    #[arg(long, value_name = "TIME")]
    now: Option<Timestamp>,

    /// Print, in place of the report, the narrowest Exemptions that would let the objects through
    #[arg(long, conflicts_with = "output")]
    suggest_exemptions: bool,
}

impl ReportArgs {
    pub fn options(&self) -> ReportOptions {
        let fail_on = match self.fail_on {
            FailOn::Deny => stile_report::FailOn::Deny,
            FailOn::Warn => stile_report::FailOn::Warn,
        };
        let now = self.now.unwrap_or_else(Timestamp::now);
        ReportOptions { format: self.output, fail_on, now, suggest_exemptions: self.suggest_exemptions }
    }
}

fn format() -> impl TypedValueParser<Value = Format> {
    let names = FORMATS.iter().map(|format| PossibleValue::new(format.name).help(format.help));
    let named = |name: String| FORMATS.iter().find(|format| format.name == name).copied().ok_or("no such format");
    PossibleValuesParser::new(names).try_map(named)
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum FailOn {
    /// A denial
    Deny,
    /// A denial or a warning
    Warn,
}
