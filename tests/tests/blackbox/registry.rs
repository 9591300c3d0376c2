//! Where modules come from, and who vouches for them.

use stile_tests::cluster::program;
use stile_tests::registry::Registry;

#[test]
fn the_test_registry_asks_for_its_password() {
    let registry = Registry::start();
    let nobody = tempfile::tempdir().unwrap();
    let lists = |config: &std::path::Path| {
        let mut oras = program("oras");
        oras.args(["repo", "ls", registry.address(), "--ca-file"]).arg(registry.ca_file());
        oras.env("DOCKER_CONFIG", config).output().unwrap().status.success()
    };
    assert!(lists(&registry.docker_config()));
    assert!(!lists(nobody.path()));
}
