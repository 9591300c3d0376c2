# Signed images need a registry, and are in tests/tests/blackbox/images.rs.
module: builtin:verify-images
capabilities: {imageSignatures: true}
settings:
  images: [registry.example.com/team]
  keys: ["-----BEGIN PUBLIC KEY-----\nMCowBQYDK2VwAyEAvu1ro79zK+HHrEUMj7canmvRVz/EyPXWg5kg08schZo=\n-----END PUBLIC KEY-----\n"]
cases:
  - name: passes over images of other registries
    object: &other {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: nginx}]}}
    expect: {verdict: allowed, unchanged: true}
  - name: refuses a name that might hide a covered image
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: " registry.example.com/team/a"}]}}
    expect:
      verdict: denied
      violations: [{rule: signature, path: /spec/containers/0/image}]
  - name: asks no registry when an update keeps its images
    oldObject: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: &covered {containers: [{name: app, image: registry.example.com/team/a}]}}
    object: {apiVersion: v1, kind: Pod, metadata: {name: web, labels: {a: b}}, spec: *covered}
    expect: {verdict: allowed}
  - name: refuses the path of a key
    settings: {images: [registry.example.com], keys: [cosign.pub]}
    object: *other
    expect: {verdict: error, error: "keys[0]"}
  - name: refuses to run without a signer
    settings: {images: [registry.example.com]}
    object: *other
    expect: {verdict: error, error: keys or keyless}
