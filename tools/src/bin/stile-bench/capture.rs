//! Gets the reviews that a real API server sends when controllers make the samples' Pods.

use std::cell::OnceCell;
use std::path::PathBuf;

use anyhow::{Context, Result};
use stile_tests::cluster::{Cluster, Recorder};
use stile_tests::{Server, Workspace, wait_for};

use crate::policies;
use crate::samples::{GROWING, Sample, TYPICAL};

const PHASES: [&str; 2] = ["mutate", "validate"];

/// One Pod's two reviews, from a webhook that changed nothing.
pub struct Captured {
    pub mutate: String,
    pub validate: String,
}

/// A folder of reviews, filled when a section first needs it.
pub struct Reviews {
    folder: Option<PathBuf>,
    temporary: OnceCell<Workspace>,
}

impl Reviews {
    pub fn kept_in(folder: Option<PathBuf>) -> Self {
        Self { folder, temporary: OnceCell::new() }
    }

    pub fn of(&self, sample: &Sample) -> Result<Captured> {
        if !PHASES.iter().all(|phase| self.file(sample, phase).exists()) {
            self.capture()?;
        }
        let [mutate, validate] = PHASES.map(|phase| {
            let file = self.file(sample, phase);
            std::fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))
        });
        Ok(Captured { mutate: mutate?, validate: validate? })
    }

    fn folder(&self) -> PathBuf {
        self.folder.clone().unwrap_or_else(|| self.temporary.get_or_init(Workspace::new).root().to_owned())
    }

    fn file(&self, sample: &Sample, phase: &str) -> PathBuf {
        self.folder().join(format!("{}.{phase}.json", sample.name))
    }

    /// The control plane is gone again before anything is measured.
    fn capture(&self) -> Result<()> {
        eprintln!("Capturing reviews from a control plane.");
        std::fs::create_dir_all(self.folder()).with_context(|| format!("cannot make {}", self.folder().display()))?;
        let server = Server::start(&policies::mix(0));
        let recorder = Recorder::before(&server);
        let cluster = Cluster::start();
        cluster.register(recorder.address, &server.certificate);
        for sample in TYPICAL.iter().chain(&GROWING) {
            // Not `apply`, whose annotation cannot hold the largest.
            cluster.kubectl(&["create", "--filename=-"]).stdin(sample.workload().to_string()).run().expect_code(0);
            for phase in PHASES {
                let call = wait_for(&format!("a Pod of {}", sample.name), || {
                    let mut calls = recorder.creations(&format!("/{phase}"), "Pod").into_iter();
                    calls.find(|call| call.object()["metadata"]["labels"]["app"] == sample.name).ok_or_else(String::new)
                });
                let file = self.file(sample, phase);
                std::fs::write(&file, call.review_text).with_context(|| format!("cannot write {}", file.display()))?;
            }
        }
        Ok(())
    }
}
