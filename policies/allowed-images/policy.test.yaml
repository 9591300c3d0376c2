module: builtin:allowed-images
settings: {allow: [example.com/team], forbidLatest: true}
cases:
  - name: allows a tagged image under the prefix
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "example.com/team/a:1"}]}}
    expect:
      verdict: allowed
      violations: []
  - name: matches whole segments
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "example.com/team-x/a:1"}]}}
    expect:
      verdict: denied
      violations: [{rule: registry, path: /spec/containers/0/image}]
  - name: refuses an implied latest
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "example.com/team/a"}]}}
    expect:
      verdict: denied
      violations: [{rule: latest}]
  - name: can demand a digest
    settings: {requireDigest: true}
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "nginx:1.29"}]}}
    expect:
      verdict: denied
      violations: [{rule: digest}]
