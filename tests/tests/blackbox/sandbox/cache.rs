//! Native code comes only from where nobody else can write, and no state of the cache stops a policy.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde_json::json;
use stile_tests::objects::{create, documents, pod, policy};
use stile_tests::{Output, Server, Workspace, assert_mentions};

use super::guest::Guest;
use super::runtimes::as_component_only;

fn config() -> String {
    documents([&policy("odd", json!({"module": "./policy.wasm"}))])
}

fn denying() -> Vec<u8> {
    Guest::validating("(call $say (local.get $it) (i32.const 1))").component()
}

/// With the cache in the workspace's `cache`.
fn check(workspace: &Workspace, module: &[u8]) -> Output {
    workspace.write("policy.wasm", module);
    workspace.write("config.yaml", config());
    let run = workspace.stile(&["check", "-c", "config.yaml", "-"]).env("STILE_CACHE_DIR", workspace.path("cache"));
    run.stdin(documents([&pod("web")])).run()
}

#[track_caller]
fn expect_denial(workspace: &Workspace) -> Output {
    let output = check(workspace, &denying()).expect_code(1);
    assert_mentions(&output.stdout, &["baaaaaaa"]);
    output
}

fn entries(workspace: &Workspace) -> Vec<PathBuf> {
    workspace.path("cache/compiled").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[test]
fn a_folder_that_others_can_write_to_is_not_used() {
    for (mode, is_used) in [(0o777, false), (0o1777, false), (0o770, false), (0o755, true)] {
        let workspace = Workspace::new();
        fs::create_dir_all(workspace.path("cache/compiled")).unwrap();
        chmod(&workspace.path("cache/compiled"), mode);
        let warned = expect_denial(&workspace).stderr.contains("other users can write to it");
        assert_eq!((!entries(&workspace).is_empty(), !warned), (is_used, is_used), "mode {mode:o}");
    }
}

#[test]
fn an_entry_that_others_can_write_to_is_replaced_and_a_private_one_is_kept() {
    let workspace = Workspace::new();
    expect_denial(&workspace);
    let [shared, private] = &entries(&workspace)[..] else { panic!("expected the code and its memory") };
    chmod(shared, 0o660);
    let inode = private.metadata().unwrap().ino();
    expect_denial(&workspace);
    assert_eq!(shared.metadata().unwrap().mode() & 0o777, 0o600);
    assert_eq!(private.metadata().unwrap().ino(), inode);
}

#[test]
fn a_damaged_entry_changes_no_verdict() {
    let other = Workspace::new();
    check(&other, &Guest::default().component()).expect_code(0);
    let foreign: Vec<Vec<u8>> = entries(&other).iter().map(|path| fs::read(path).unwrap()).collect();
    let flip = |path: &Path| {
        let mut bytes = fs::read(path).unwrap();
        bytes.iter_mut().skip(4096).take(64).for_each(|byte| *byte ^= 0xff);
        fs::write(path, bytes)
    };
    type Damage<'a> = &'a dyn Fn(&Path) -> std::io::Result<()>;
    let damages: [Damage<'_>; 6] = [
        &|path| fs::write(path, ""),
        &flip,
        &|path| fs::write(path, &foreign[0]),
        &|path| fs::write(path, &foreign[1]),
        &|path| {
            fs::remove_file(path)
                .and_then(|()| Ok(rustix::fs::mkfifoat(rustix::fs::CWD, path, rustix::fs::Mode::RUSR)?))
        },
        &|path| fs::remove_file(path).and_then(|()| fs::create_dir(path)),
    ];
    let workspace = Workspace::new();
    expect_denial(&workspace);
    for damage in damages {
        entries(&workspace).iter().for_each(|path| damage(path).unwrap());
        expect_denial(&workspace);
        assert_eq!(entries(&workspace).len(), 2);
    }
}

#[test]
fn a_cache_that_cannot_be_made_stops_nothing() {
    let workspace = Workspace::new();
    workspace.write("cache", "a file");
    assert_mentions(&expect_denial(&workspace).stderr, &["not cached"]);
}

#[test]
fn a_running_server_outlives_damage_to_its_cache() {
    for module in [denying(), as_component_only(&denying())] {
        let workspace = Workspace::new();
        check(&workspace, &module).expect_code(1);
        let builder = Server::builder().config(&config()).file("policy.wasm", module);
        let server = builder.env("STILE_CACHE_DIR", workspace.path("cache")).start();
        assert!(!entries(&workspace).is_empty());
        entries(&workspace).iter().for_each(|path| fs::write(path, "").unwrap());
        server.validate(&create(&pod("web"))).expect_denied(&["baaaaaaa"]);
    }
}

/// The path that a server with no certificate of its own logs, once it listens.
fn self_signed(workspace: &Workspace) -> PathBuf {
    let run = workspace.stile(&["serve", "--listen", "127.0.0.1:0"]).env("TMPDIR", workspace.root());
    let mut server = run.env("STILE_CACHE_DIR", workspace.path("cache")).start(workspace.path("stile.log"));
    let log = server.wait_for("a port", |it| Some(it.log()).filter(|log| log.contains("listening on")).ok_or(it.log()));
    log.split_once("using the self-signed certificate ").unwrap().1.lines().next().unwrap().into()
}

#[test]
fn a_server_starts_from_a_cache_that_it_cannot_write_a_certificate_to() {
    let workspace = Workspace::new();
    let chain = self_signed(&workspace);
    let first = fs::read(&chain).unwrap();
    // Permissions would not stop root.
    let lock = chain.with_file_name("lock");
    fs::remove_file(&lock).and_then(|()| fs::create_dir(&lock)).unwrap();
    assert_eq!(fs::read(self_signed(&workspace)).unwrap(), first);

    fs::write(&chain, "damaged").unwrap();
    let temporary = self_signed(&workspace);
    assert!(fs::read_to_string(&temporary).unwrap().contains("BEGIN CERTIFICATE"));
    assert_eq!(temporary.parent().unwrap().metadata().unwrap().mode() & 0o777, 0o700);
}
