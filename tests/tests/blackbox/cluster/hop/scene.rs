//! The cluster, the people and the rules that every step shares.

use serde_json::{Value, json};
use stile_tests::cluster::{Api, Cluster, Installation, Replica};
use stile_tests::objects::{builtin, create, documents, merged, with_request, with_spec};
use stile_tests::{Output, assert_mentions, stile, wait_for, wait_until};

use super::injector::Injector;
use super::workloads::{harmless, violating};

/// Here a violating template is refused.
pub const STRICT: &str = "strict";
/// Here it is stored, and only its Pods are refused.
pub const LAX: &str = "lax";
/// As [`LAX`], but outside Ana's Exemption.
pub const ELSEWHERE: &str = "elsewhere";

pub const EXEMPTION: &str = "anas-agents";
pub const OWNER: &str = "sre@example.com";
pub const APPROVAL: &str = "SEC-1234";
/// In every refusal of a [`violating`] object.
pub const RULE: &str = "/privileged";

pub struct Scene {
    pub replicas: Vec<Replica>,
    pub stile: Installation,
    _injector: Injector,
    pub cluster: Cluster,
    pub ana: Api,
    pub bob: Api,
}

impl Scene {
    pub fn start() -> Self {
        let cluster = Cluster::start();
        cluster.add_node("node");
        let stile = Installation::new(&cluster, json!({}));
        let [ana, bob] = ["ana", "bob"].map(|name| cluster.as_user(name, &[]));
        let mut scene = Self { replicas: Vec::new(), stile, _injector: Injector::start(&cluster), cluster, ana, bob };
        scene.start_replicas();
        [STRICT, LAX, ELSEWHERE].into_iter().for_each(|name| scene.add_namespace(name));
        policies().iter().for_each(|policy| _ = scene.stile.enact(policy));
        scene.stile.enact(&anas_exemption());
        scene.wait_until_ana_is_exempt(true);
        scene.cluster.wait_until_denied(&violating("Pod", LAX, "probe"), &[RULE]);
        wait_until("grants to be issued", || {
            scene
                .ana
                .dry_run(&violating("Job", LAX, "probe"))
                .is_ok_and(|job| job.to_string().contains("stile.dev/grant"))
        });
        scene
    }

    pub fn start_replicas(&mut self) {
        self.replicas = vec![self.stile.launch_replica(), self.stile.launch_replica()];
        self.replicas.iter_mut().for_each(Replica::wait_until_in_service);
    }

    /// Both may edit it, add ephemeral containers and write ControllerRevisions.
    pub fn add_namespace(&self, name: &str) {
        self.cluster.add_namespace(name, json!({}));
        let rbac = |kind: &str, own: &str, fields: Value| {
            let metadata = json!({"name": own, "namespace": name});
            merged(json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": metadata}), fields)
        };
        let rule = |group, resource| json!({"apiGroups": [group], "resources": [resource], "verbs": ["*"]});
        let rules = [rule("", "pods/ephemeralcontainers"), rule("apps", "controllerrevisions")];
        self.cluster.put(&rbac("Role", "extras", json!({"rules": rules})));
        for (kind, role) in [("Role", "extras"), ("ClusterRole", "edit")] {
            let subjects = ["ana", "bob"].map(|user| json!({"kind": "User", "name": user}));
            let fields = json!({"roleRef": {"kind": kind, "name": role}, "subjects": subjects});
            self.cluster.put(&rbac("RoleBinding", role, fields));
        }
        self.bob.wait_until_allowed(&harmless("Pod", name, "probe"));
    }

    /// Waits until each replica, asked by itself, gives this verdict on `user` creating `object`.
    #[track_caller]
    pub fn wait_for_replicas(&self, user: &str, object: &Value, allowed: bool) {
        let review = creation_by(user, object);
        wait_until(&format!("every replica to answer {allowed} to {review}"), || {
            self.replicas.iter().all(|replica| replica.admit(&review).allowed == allowed)
        });
    }

    #[track_caller]
    pub fn wait_until_ana_is_exempt(&self, is_exempt: bool) {
        self.wait_for_replicas("bob", &violating("Pod", LAX, "probe"), false);
        self.wait_for_replicas("ana", &violating("Pod", LAX, "probe"), is_exempt);
    }

    pub fn assert_both_replicas_served(&self) {
        assert!(self.replicas.iter().all(|replica| replica.calls("mutate") + replica.calls("validate") > 0));
    }

    /// `kubectl`, as `user`, on these objects.
    pub fn kubectl<'a>(&self, user: &str, args: &[&str], objects: impl IntoIterator<Item = &'a Value>) -> Output {
        let files = documents(objects);
        wait_for("kubectl not to lose to a controller", || {
            let output = self.cluster.kubectl(args).args(["--as", user, "--filename=-"]).stdin(files.clone()).run();
            // `replace` reads the version first, and a controller may write the status in between.
            if args == ["replace"] && output.stderr.contains("(Conflict)") { Err(output.stderr) } else { Ok(output) }
        })
    }

    /// `stile`, with the administrator's access.
    pub fn command(&self, args: &[&str]) -> Output {
        stile(args).env("KUBECONFIG", self.cluster.kubeconfig()).run()
    }

    /// What `stile exemptions` says of one.
    pub fn listing_of(&self, name: &str) -> String {
        let listing = self.command(&["exemptions"]).expect_code(0).stdout;
        let mut lines = listing.lines().skip_while(|line| !line.starts_with(&format!("{name}:")));
        Vec::from_iter(lines.next().into_iter().chain(lines.take_while(|line| line.starts_with(' ')))).join("\n")
    }
}

pub fn creation_by(user: &str, object: &Value) -> Value {
    with_request(create(object), json!({"userInfo": {"username": user}, "dryRun": true}))
}

pub fn pod_security(name: &str, level: &str, namespaces: &[&str]) -> Value {
    let policy = builtin(name, "pod-security", json!({"level": level, "version": "v1.34"}));
    with_spec(policy, json!({"match": {"namespaces": namespaces}}))
}

pub fn policies() -> [Value; 2] {
    [
        pod_security("strict", "baseline", &[STRICT]),
        with_spec(pod_security("lax", "baseline", &[LAX, ELSEWHERE]), json!({"podTemplates": "warn"})),
    ]
}

/// An Exemption from `lax` in [`ELSEWHERE`], unless `fields` say otherwise.
pub fn exemption(name: &str, fields: Value) -> Value {
    let spec = json!({
        "policies": [{"name": "lax"}],
        "namespaces": [ELSEWHERE],
        "owner": OWNER,
        "reason": "Reads host metrics",
        "expires": "2999-01-01T00:00:00Z",
    });
    json!({"apiVersion": "stile.dev/v1", "kind": "Exemption", "metadata": {"name": name}, "spec": merged(spec, fields)})
}

pub fn anas_exemption() -> Value {
    let policies = ["strict", "lax"].map(|name| json!({"name": name, "rules": ["privileged"]}));
    let fields = json!({
        "policies": policies, "namespaces": [STRICT, LAX], "requesters": {"users": ["ana"]}, "approval": APPROVAL,
    });
    exemption(EXEMPTION, fields)
}

/// Asserts that it is Stile that refused, and not RBAC or the API server's own validation.
#[track_caller]
pub fn assert_refusal(message: &str, parts: &[&str]) {
    assert_mentions(message, &["validate.stile.dev", "denied the request"]);
    assert_mentions(message, parts);
}

#[track_caller]
pub fn assert_refused(answer: Result<Value, String>, parts: &[&str]) {
    assert_refusal(&answer.expect_err("a refusal"), parts);
}
