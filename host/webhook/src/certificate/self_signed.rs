//! A certificate for a server that was given none.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime};

use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair};

use super::{CertificateError, CertificateFiles};

const LOOPBACK_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "::1"];
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const LIFETIME_DAYS: u32 = 365;
/// A server makes one only as it starts, so one that is reused has to last a while.
const RENEWAL_DAYS: u32 = 30;

impl CertificateFiles {
    /// Files under `folder` that are good for loopback and for `host`. Those of an earlier run are reused while they
    /// are valid, so that a webhook configuration that trusts them goes on working. If `folder` has none and cannot
    /// be written to, they are in a temporary one.
    pub fn self_signed(folder: &Path, host: Option<&str>) -> Result<Self, CertificateError> {
        let host = host.filter(|host| !LOOPBACK_NAMES.contains(host));
        let folder = folder.join(host.unwrap_or(LOOPBACK_NAMES[0]));
        Self::renewed(&folder, host).or_else(|error| {
            let files = Self::under(&folder);
            if files.lasts(Duration::ZERO) {
                return Ok(files);
            }
            tracing::warn!("the self-signed certificate will not be reused: {error}");
            // Making it fails if it is there, so it is nobody else's.
            let name = format!("stile-tls-{}", jiff::Timestamp::now().as_nanosecond());
            let temporary = std::env::temp_dir().join(name);
            DirBuilder::new().mode(0o700).create(&temporary).map_err(|_| error)?;
            Self::renewed(&temporary, host)
        })
    }

    fn under(folder: &Path) -> Self {
        Self { chain: folder.join("tls.crt"), key: folder.join("tls.key") }
    }

    fn lasts(&self, time: Duration) -> bool {
        self.load().is_ok_and(|certificate| SystemTime::from(certificate.expires) > SystemTime::now() + time)
    }

    fn renewed(folder: &Path, host: Option<&str>) -> Result<Self, CertificateError> {
        let failed = |cause| CertificateError::File { action: "write to", path: folder.to_owned(), cause };
        let files = Self::under(folder);
        // Of two servers that start at once, the second waits here and then finds the first one's files.
        let _lock = lock(folder).map_err(failed)?;
        if !files.lasts(DAY * RENEWAL_DAYS) {
            let (chain, key) = generate(host).map_err(CertificateError::Generate)?;
            replace(&files.key, &key, 0o600).and_then(|()| replace(&files.chain, &chain, 0o644)).map_err(failed)?;
        }
        Ok(files)
    }
}

fn lock(folder: &Path) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    let file = File::create(folder.join("lock"))?;
    file.lock()?;
    Ok(file)
}

/// A certificate and its key, as PEM.
fn generate(host: Option<&str>) -> Result<(String, String), rcgen::Error> {
    let names: Vec<String> = LOOPBACK_NAMES.into_iter().chain(host).map(String::from).collect();
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, "stile");
    params.extended_key_usages.push(ExtendedKeyUsagePurpose::ServerAuth);
    // A day back, for a client whose clock is behind.
    params.not_before = (SystemTime::now() - DAY).into();
    params.not_after = (SystemTime::now() + DAY * LIFETIME_DAYS).into();
    // It signs many times faster than P-384, the default.
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    Ok((params.self_signed(&key)?.pem(), key.serialize_pem()))
}

/// The file is new, so it has `mode` from its first byte.
fn replace(path: &Path, content: &str, mode: u32) -> io::Result<()> {
    _ = fs::remove_file(path);
    File::options().write(true).create_new(true).mode(mode).open(path)?.write_all(content.as_bytes())
}
