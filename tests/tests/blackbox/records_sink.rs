//! A decision log that is rotated, stuck or unusable.

use std::ffi::OsString;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::thread;
use std::time::Duration;

use serde_json::json;
use stile_tests::objects::{create, merged, privileged_pod};
use stile_tests::{Run, Server, Workspace, assert_mentions, stile, wait_until};

use crate::records::{RECORDS, baseline, recording};

const DROPPED: &str = "stile_decision_records_dropped_total";

#[test]
fn a_file_is_private_and_is_opened_again_after_a_rotation_or_a_failure() {
    let server = Server::builder().file("logs/.keep", "").args(["--decision-log", "logs/now"]).start();
    let (folder, file) = (server.workspace.path("logs"), server.workspace.path("logs/now"));
    let deny = |name: &str| server.validate(&create(&privileged_pod(name))).expect_denied(&[]);
    let expect_alone = |name: &str| {
        deny(name);
        let text = || fs::read_to_string(&file).unwrap_or_default();
        wait_until(name, || text().contains(name));
        assert_eq!(
            (text().trim().lines().count(), fs::metadata(&file).unwrap().permissions().mode() & 0o777),
            (1, 0o600)
        );
    };
    expect_alone("first");
    fs::rename(&file, folder.join("old")).unwrap();
    expect_alone("rotated");
    fs::remove_dir_all(&folder).unwrap();
    deny("lost");
    wait_until("a warning", || server.log().contains("has lost 1 records"));
    assert_eq!(server.metric(DROPPED), Some(1.0));
    fs::create_dir(&folder).unwrap();
    expect_alone("mended");
}

#[test]
fn a_stuck_log_holds_up_no_review_and_is_given_up_at_shutdown() {
    let files = Workspace::new();
    Run::new(Command::new("mkfifo")).arg(files.path(RECORDS)).run().expect_code(0);
    let mut server = Server::builder().args(["--decision-log".as_ref(), files.path(RECORDS).as_os_str()]).start();
    let large = merged(privileged_pod("large"), json!({"metadata": {"annotations": {"filler": "x".repeat(3 << 20)}}}));
    for _ in 0..12 {
        server.validate(&create(&large)).expect_denied(&["privileged"]);
    }
    assert_eq!((server.metric(DROPPED), server.metric("stile_decision_records_written_total")), (Some(2.0), Some(0.0)));
    server.process.terminate();
    assert!(server.process.wait_for_exit().success());
    assert_mentions(&server.log(), &["giving up 10 records"]);
}

#[test]
fn a_reader_that_is_late_and_slow_gets_every_record_after_sigterm() {
    const REVIEWS: usize = 200;
    let files = Workspace::new();
    Run::new(Command::new("mkfifo")).arg(files.path(RECORDS)).run().expect_code(0);
    let flags =
        ["--record-requests".as_ref(), "--decision-log".as_ref(), files.path(RECORDS).as_os_str()].map(OsString::from);
    let mut server = Server::builder().args(flags).start();
    (0..REVIEWS).for_each(|_| _ = server.validate(&create(&privileged_pod("root"))).expect_denied(&[]));
    server.process.terminate();
    thread::sleep(Duration::from_secs(3));
    // Opening the pipe would wait for ever on a server that is gone.
    server.process.wait_for("nothing", |_| Ok(()));
    let lines = BufReader::new(fs::File::open(files.path(RECORDS)).unwrap()).lines();
    assert_eq!(lines.map_while(Result::ok).inspect(|_| thread::sleep(Duration::from_millis(5))).count(), REVIEWS);
    assert!(server.process.wait_for_exit().success());
}

#[test]
fn a_file_is_appended_to() {
    let mut server = recording(&[baseline()]).file(RECORDS, "{}\n").start();
    server.validate(&create(&privileged_pod("root")));
    assert_eq!(crate::records::stop_and_read(&mut server).len(), 2);
}

#[test]
fn unusable_flags_stop_the_start() {
    let serve = |flags: &[&str]| stile(&["serve", "--listen", "127.0.0.1:0"]).args(flags).run().expect_code(2).stderr;
    assert_mentions(&serve(&["--decision-log", "no/such/folder"]), &["--decision-log no/such/folder", "No such file"]);
    assert_mentions(&serve(&["--decision-log", "off", "--record-requests"]), &["--record-requests", "off"]);
}
