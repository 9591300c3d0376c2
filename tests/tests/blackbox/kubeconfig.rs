//! Kubeconfigs and proxies. The real kubectl and Stile must reach the same server, by the same way, as the same user.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use stile_tests::cluster::program;
use stile_tests::objects::merged;
use stile_tests::stub::{Stub, response};
use stile_tests::{Certificate, Run, Workspace, assert_mentions, stile};

struct Site {
    files: Workspace,
    certificate: Certificate,
    server: Stub,
    proxy: Stub,
}

fn refusing(certificate: Option<&Certificate>) -> Stub {
    Stub::start(certificate, |_, out| out.write_all(&response(403, "", b"")))
}

/// The value of the first header with this name.
fn header(requests: &str, name: &str) -> Option<String> {
    let mut headers = requests.lines().filter_map(|line| line.split_once(": "));
    headers.find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_owned())
}

impl Site {
    fn start() -> Self {
        let (files, certificate) = (Workspace::new(), Certificate::for_names(&["127.0.0.1", "api.cluster.test"]));
        files.write("kube/ca.pem", &certificate.pem);
        let server = refusing(Some(&certificate));
        Self { files, certificate, proxy: Stub::proxy_to(server.address), server }
    }

    fn write(&self, name: &str, cluster: Value, user: Value) {
        let usual = json!({"server": format!("https://{}", self.server.address), "certificate-authority": "ca.pem"});
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "c",
            "clusters": [{"name": "c", "cluster": merged(usual, cluster)}],
            "users": [{"name": "u", "user": user}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u", "namespace": ""}}],
        });
        self.files.write(&format!("kube/{name}"), config.to_string());
    }

    /// kubectl and Stile, each about to make a call.
    fn clients(&self, list: &str) -> [(&str, Run); 2] {
        [("kubectl", Run::new(program("kubectl")).args(["get", "--raw", "/version"])), ("stile", stile(&["scan"]))].map(
            |(name, run)| {
                let run = run.current_dir(self.files.root()).env("HOME", self.files.root()).env("KUBECONFIG", list);
                (name, self.proxy.used_by(run))
            },
        )
    }

    /// Returns what the proxy saw of Stile.
    #[track_caller]
    fn expect(&self, list: &str, variables: &[(&str, &str)], token: &str, is_proxied: bool) -> String {
        let mut proxied = String::new();
        for (name, run) in self.clients(list) {
            let output = variables.iter().fold(run, |run, (name, value)| run.env(name, value)).run();
            proxied = self.proxy.take_requests();
            let found = (header(&self.server.take_requests(), "authorization"), !proxied.is_empty());
            assert_eq!(found, (Some(format!("Bearer {token}")), is_proxied), "{name}: {output:?}");
        }
        proxied
    }
}

#[test]
fn files_are_merged_and_read_as_kubectl_does() {
    let site = Site::start();
    site.write("a", json!({}), json!({"token": "first"}));
    site.write("b", json!({}), json!({"token": "second"}));
    site.files.write("kube/empty", "");
    site.files
        .write("kube/unset", "\u{feff}apiVersion: v1\r\nkind: Config\r\ncurrent-context: \"\"\r\nusers: null\r\n");
    site.expect("missing::kube/empty:kube/unset:kube/a:kube/b", &[], "first", false);

    let wrapped = BASE64_STANDARD.encode(&site.certificate.pem).replacen("LS0t", "LS0t\n", 1);
    let cluster = json!({"certificate-authority": "", "certificate-authority-data": wrapped, "proxy-url": ""});
    site.files.write("kube/token", "renewed");
    site.write("a", cluster, json!({"token": "stale", "tokenFile": "token", "client-key": ""}));
    site.expect("kube/a", &[], "renewed", false);

    let api_version = "client.authentication.k8s.io/v1";
    let credential = json!({"apiVersion": api_version, "kind": "ExecCredential", "status": {"token": "made"}});
    let plugin = site.files.write("kube/bin/login", format!("#!/bin/sh\necho '{credential}'\n"));
    fs::set_permissions(plugin, Permissions::from_mode(0o755)).unwrap();
    let exec = json!({"apiVersion": api_version, "command": "bin/login", "interactiveMode": "Never", "provideClusterInfo": true});
    site.write("a", json!({}), json!({"token": "", "exec": exec}));
    site.expect("kube/a", &[], "made", false);
}

#[test]
fn a_proxy_is_used_when_kubectl_uses_it() {
    let (site, user) = (Site::start(), || json!({"token": "t"}));
    site.write("local", json!({}), user());
    site.expect("kube/local", &[], "t", false);

    site.write("remote", json!({"server": "https://api.cluster.test"}), user());
    let bare = site.proxy.address.to_string();
    site.expect("kube/remote", &[("HTTPS_PROXY", &bare), ("NO_PROXY", "other.test, 10.0.0.0/8,")], "t", true);

    site.write("own", json!({"proxy-url": format!("http://me:p%40ss@{bare}")}), user());
    let seen = site.expect("kube/own", &[("NO_PROXY", "*")], "t", true);
    assert_eq!(header(&seen, "proxy-authorization"), Some(format!("Basic {}", BASE64_STANDARD.encode("me:p@ss"))));
}

#[test]
fn no_token_is_sent_without_tls() {
    let (site, plain) = (Site::start(), refusing(None));
    site.write("a", json!({"server": format!("http://{}", plain.address)}), json!({"token": "hush"}));
    for (name, run) in site.clients("kube/a") {
        let (output, seen) = (run.run(), plain.take_requests());
        assert!(seen.starts_with("GET") && !seen.contains("hush"), "{name}: {seen} {output:?}");
    }
}

#[test]
fn what_is_wrong_is_named_and_no_secret_is_quoted() {
    let site = Site::start();
    site.files.write("kube/broken", "users: [{name: u, user: {token: hush\n");
    site.write("ftp", json!({"proxy-url": "ftp://me:hush@127.0.0.1"}), json!({}));
    site.write("no-ca", json!({"certificate-authority": "absent.pem"}), json!({}));
    for (list, cause) in [
        ("kube/broken", "cannot read kube/broken"),
        ("missing", "no file missing"),
        ("kube/ftp", "proxy-url must be"),
        ("kube/no-ca", "absent.pem"),
    ] {
        let [_, (_, scan)] = site.clients(list);
        let told = scan.run().expect_code(2).stderr;
        assert_mentions(&told, &[cause]);
        assert!(!told.contains("hush"), "{told}");
    }
}
