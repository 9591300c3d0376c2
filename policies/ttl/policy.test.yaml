module: builtin:ttl
match: {kinds: [core/ConfigMap]}
capabilities: {write: [core/ConfigMap]}
cases:
  - name: keeps an object until its time
    now: 2030-06-29T23:59:59Z
    object: &notes {apiVersion: v1, kind: ConfigMap, metadata: {name: notes, namespace: lab, labels: {cleanup.kyverno.io/ttl: "2030-06-30"}}}
    expect: {verdict: allowed, writes: []}
  - name: deletes it then
    now: 2030-06-30T00:00:00Z
    object: *notes
    expect: {verdict: allowed, writes: [{action: delete, object: *notes}]}
  - name: fails on a value that it cannot read
    object: {apiVersion: v1, kind: ConfigMap, metadata: {name: notes, labels: {cleanup.kyverno.io/ttl: soon}}}
    expect: {verdict: error, error: is not a duration}
