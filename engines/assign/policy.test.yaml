module: builtin:assign
settings:
  mutators:
    - kind: Assign
      name: pull
      applyTo: &pods [{groups: [""], versions: [v1], kinds: [Pod]}]
      location: "spec.containers[name: *].tty"
      parameters:
        assign: {value: true}
        pathTests: [{subPath: "spec.containers[name: *].tty", condition: MustNotExist}]
cases:
  - name: a star reaches every item, and a path test keeps what is set
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: a, image: a}, {name: b, image: b, tty: true}]}}
    expect:
      verdict: allowed
      object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: a, image: a, tty: true}, {name: b, image: b, tty: true}]}}
  - name: another kind is left alone
    object: &widget {apiVersion: example.com/v1, kind: Widget, metadata: {name: w, namespace: shop}, spec: {ports: [{port: 80}], tags: [a, b], image: "team/app:1"}}
    expect: {verdict: allowed, unchanged: true}
  - name: makes what is missing, but nothing on the way to a star or a failed test
    settings:
      mutators:
        - {kind: Assign, name: a, applyTo: &widgets [{groups: [example.com], versions: [v1], kinds: [Widget]}], location: "spec.ports[port: 80].name", parameters: {assign: {fromMetadata: {field: name}}}}
        - {kind: Assign, name: b, applyTo: *widgets, location: "spec.ports[port: 443]", parameters: {assign: {value: {port: 443, tls: true}}}}
        - {kind: Assign, name: c, applyTo: *widgets, location: "spec.x.parts[id: p].'a.b/c'", parameters: {assign: {value: 1}}}
        - {kind: Assign, name: d, applyTo: *widgets, location: "spec.y.parts[id: *].z", parameters: {assign: {value: 1}}}
        - {kind: Assign, name: e, applyTo: *widgets, location: "spec.ports[port: 22].name", parameters: {assign: {value: ssh}, pathTests: [{subPath: "spec.ports[port: 22]", condition: MustExist}]}}
    object: *widget
    expect:
      verdict: allowed
      object:
        apiVersion: example.com/v1
        kind: Widget
        metadata: {name: w, namespace: shop}
        spec: {ports: [{port: 80, name: w}, {port: 443, tls: true}], tags: [a, b], image: "team/app:1", x: {parts: [{id: p, a.b/c: 1}]}}
  - name: sets and images, and a label that an earlier mutator waits for
    settings:
      mutators:
        - {kind: ModifySet, name: add, applyTo: *widgets, location: spec.tags, parameters: {values: {fromList: [b, c]}}}
        - {kind: ModifySet, name: drop, applyTo: *widgets, location: spec.tags, parameters: {operation: prune, values: {fromList: [a]}}}
        - {kind: AssignMetadata, name: home, location: metadata.labels.home, parameters: {assign: {fromMetadata: {field: namespace}}}}
        - {kind: AssignMetadata, name: later, location: metadata.labels.home, parameters: {assign: {value: never}}}
        - {kind: AssignImage, name: mirror, applyTo: *widgets, match: {labelSelector: {matchLabels: {home: shop}}}, location: spec.image, parameters: {assignDomain: mirror.example.com}}
    object: *widget
    expect:
      verdict: allowed
      object:
        apiVersion: example.com/v1
        kind: Widget
        metadata: {name: w, namespace: shop, labels: {home: shop}}
        spec: {ports: [{port: 80}], tags: [b, c], image: "mirror.example.com/team/app:1"}
  - name: each part of match and applyTo can leave an object out
    settings:
      mutators:
        - {kind: AssignMetadata, name: a, match: {scope: Cluster}, location: metadata.labels.a, parameters: &one {assign: {value: "1"}}}
        - {kind: AssignMetadata, name: b, match: {namespaces: ["kube-*"]}, location: metadata.labels.b, parameters: *one}
        - {kind: AssignMetadata, name: c, match: {excludedNamespaces: ["*op"]}, location: metadata.labels.c, parameters: *one}
        - {kind: AssignMetadata, name: d, match: {name: "x*"}, location: metadata.labels.d, parameters: *one}
        - {kind: AssignMetadata, name: e, match: {kinds: [{apiGroups: [""], kinds: ["*"]}]}, location: metadata.labels.e, parameters: *one}
        - {kind: Assign, name: f, applyTo: [{groups: [example.com], versions: [v1], kinds: [Widget], operations: [UPDATE]}], location: spec.f, parameters: *one}
        - {kind: Assign, name: g, applyTo: [{groups: [example.com], versions: [v2], kinds: [Widget]}], location: spec.g, parameters: *one}
    object: *widget
    expect: {verdict: allowed, unchanged: true}
