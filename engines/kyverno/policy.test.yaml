module: builtin:pattern
settings:
  message: Pull latest images always
  pattern: {spec: {containers: [{(image): "*:latest", imagePullPolicy: Always}]}}
cases:
  - name: a conditional anchor lets off the items that do not meet it
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {containers: [{image: "a:1"}, {image: "b:latest", imagePullPolicy: Always}]}}
    expect: {verdict: allowed}
  - name: a conditional anchor holds the others to the rest
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {containers: [{image: "a:1"}, {image: "b:latest"}]}}
    expect: {verdict: denied, violations: [{rule: pattern, path: /spec/containers/1/imagePullPolicy}]}
  - name: an equality anchor allows absence
    settings: {pattern: {spec: {=(hostPID): false}}}
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {}}
    expect: {verdict: allowed}
  - name: an equality anchor checks what is there
    settings: {pattern: {spec: {=(hostPID): "false"}}}
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {hostPID: true}}
    expect: {verdict: denied, violations: [{rule: pattern, path: /spec/hostPID}]}
  - name: an existence anchor needs one item
    settings: {pattern: {spec: {^(ports): [{name: http}]}}}
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {ports: [{name: dns}, {name: http}]}}
    expect: {verdict: allowed}
  - name: an existence anchor refuses a list without one
    settings: {pattern: {spec: {^(ports): [{name: http}]}}}
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {ports: [{name: dns}]}}
    expect: {verdict: denied, violations: [{rule: pattern, path: /spec/ports}]}
  - name: a negation anchor refuses the key
    settings: {pattern: {spec: {volumes: [{X(hostPath): "null"}]}}}
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {volumes: [{hostPath: {}}]}}
    expect: {verdict: denied, violations: [{rule: pattern, path: /spec/volumes/0/hostPath}]}
  - name: an unmet global anchor lets off the whole object
    settings: {pattern: {spec: {containers: [{<(image): "corp/*"}], account: puller}}}
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {containers: [{image: nginx}]}}
    expect: {verdict: allowed}
  - name: a global anchor that one item meets holds the object to the rest
    settings: {pattern: {spec: {containers: [{<(image): "corp/*"}], account: puller}}}
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {containers: [{image: nginx}, {image: corp/a}]}}
    expect: {verdict: denied, violations: [{rule: pattern, path: /spec/account}]}
  - name: operators compare numbers, quantities and durations
    settings: {pattern: {spec: {a: ">=2 & <5", b: "<=1Gi", c: ">90m", d: "1-3 | 7", e: "1!-3", f: "!x?z*"}}}
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {a: 2, b: 1024Mi, c: 1h31m, d: 7, e: 4, f: xz}}
    expect: {verdict: allowed}
  - name: a range has ends
    settings: {pattern: {spec: {memory: 128Mi-1Gi}}}
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {memory: 1025Mi}}
    expect: {verdict: denied, violations: [{rule: pattern, path: /spec/memory}]}
  - name: a negated wildcard does not fit an absent field
    settings: {pattern: {spec: {image: "!*:latest"}}}
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {}}
    expect: {verdict: denied, violations: [{rule: pattern, path: /spec/image}]}
  - name: a star fits anything but absence
    settings: {pattern: {spec: {a: "*", b: "*"}}}
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {a: {}}}
    expect: {verdict: denied, violations: [{rule: pattern, path: /spec/b}]}
  - name: keys of labels take wildcards
    settings: {pattern: {metadata: {labels: {"corp/*": "?*"}}}}
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a, labels: {corp/a: x, corp/b: ""}}}
    expect: {verdict: denied, violations: [{rule: pattern, path: /metadata/labels/corp~1b}]}
  - name: one of anyPattern is enough
    settings: {anyPattern: [{spec: {a: 1}}, {spec: {b: true}}]}
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {b: true}}
    expect: {verdict: allowed}
  - name: none of anyPattern is not
    settings: {anyPattern: [{spec: {a: 1}}, {spec: {b: true}}]}
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {a: 2}}
    expect: {verdict: denied, violations: [{rule: pattern, path: /spec/a}]}
  - name: an anchor tells a null field of the object from an absent one
    settings: {pattern: {X(data): "null", X(status): "null", metadata: {name: b, =(labels): {team: "?*"}}}}
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, data: null}
    expect: {verdict: denied, violations: [{path: /data}, {path: /metadata/name}]}
