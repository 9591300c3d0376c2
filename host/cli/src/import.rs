//! `stile import`: other projects' policies, as Stile resources for a cluster.

use std::collections::HashSet;
use std::fmt::Write;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use stile_api::Invalid;
use stile_import::{Conversion, Converted};
use stile_loader::{Loader, RegistryOptions, foreign};
use stile_manifest::Manifest;
use stile_object::text::printable;
use stile_report::print;
use stile_values::Doc;

#[derive(clap::Args)]
pub struct Args {
    /// List what carries over and what does not, in place of the resources
    #[arg(long)]
    report: bool,

    /// A file or folder of Gatekeeper, ValidatingAdmissionPolicy, Kyverno or Kubewarden resources, or - for stdin
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

const BYPASS: &str = "Stile judges nothing in a StileConfig's bypassNamespaces, which is kube-system by default.";

pub fn run(args: &Args) -> Result<ExitCode> {
    let manifests = args.paths.iter().map(|path| stile_manifest::read(path)).collect::<Result<Vec<_>, _>>()?.concat();
    let conversions = foreign::conversions(&manifests);
    if conversions.is_empty() {
        bail!("no policy of Gatekeeper, Kubernetes, Kyverno or Kubewarden found");
    }
    let (loader, mut names) = (Loader::for_command(&RegistryOptions::default())?, HashSet::new());
    let (mut yaml, mut report, mut carried, mut refused) = (String::new(), String::new(), 0, 0);
    for Conversion { document, part, result } in conversions {
        let subject = subject(&manifests[document], &part, result.as_ref().err());
        let mut say = |label: &str, text: &str| {
            _ = writeln!(report, "{label:8} {}", printable(text).replace('\n', "\n         "));
        };
        match result.and_then(|converted| foreign::prove(converted, &loader, &mut names)) {
            Err(invalid) => {
                refused += 1;
                say("refused", &format!("{subject}: {invalid}"));
            }
            Ok(Converted { resources, losses, notes }) => {
                carried += usize::from(!resources.is_empty());
                let made = resources.iter().map(|made| {
                    [&made["kind"], &made["metadata"]["name"]].map(|part| part.as_str().unwrap_or_default()).join(" ")
                });
                let made = made.collect::<Vec<_>>().join(", ");
                if args.report || !losses.is_empty() || !notes.is_empty() {
                    say("ok", &if made.is_empty() { subject } else { format!("{subject}: becomes {made}") });
                }
                losses.iter().for_each(|loss| say("  loss", loss));
                notes
                    .iter()
                    .flat_map(|note| note.lines().enumerate())
                    .for_each(|(at, line)| say(if at == 0 { "  note" } else { "" }, line));
                yaml.extend(
                    resources
                        .into_iter()
                        .map(|made| format!("---\n{}", stile_manifest::to_yaml(Doc::from(made).root()))),
                );
            }
        }
    }
    let others = manifests.iter().filter(|manifest| !stile_import::is_foreign(manifest.doc.root())).count();
    _ = writeln!(
        report,
        "{carried} carried over, {refused} refused, {others} other objects left as they are.\n{BYPASS}"
    );
    if args.report {
        print(io::stdout(), |_| report)?;
    } else {
        print(io::stdout(), |_| yaml)?;
        print(io::stderr(), |_| report)?;
    }
    Ok(u8::from(refused > 0).into())
}

fn subject(manifest: &Manifest, part: &str, invalid: Option<&Invalid>) -> String {
    let text = |path: &str| manifest.doc.root().str_at(path).unwrap_or_default();
    let line = invalid.map_or(manifest.line, |invalid| manifest.line_of(&invalid.path));
    let part = if part.is_empty() { String::new() } else { format!(", {part}") };
    format!("{}:{line}: {} {}{part}", manifest.source, text("/kind"), text("/metadata/name"))
}
