module: builtin:resource-limits
settings: {default: {memory: 512Mi}, max: {memory: 1Gi}}
cases:
  - name: fills in the default
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "nginx:1.29"}]}}
    expect:
      verdict: allowed
      object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "nginx:1.29", resources: {limits: {memory: 512Mi}, requests: {memory: 512Mi}}}]}}
  - name: allows the maximum
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "nginx:1.29", resources: {limits: {memory: 1Gi}, requests: {memory: 1Gi}}}]}}
    expect:
      verdict: allowed
      unchanged: true
  - name: refuses more
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "nginx:1.29", resources: {limits: {memory: 2Gi}, requests: {memory: 2Gi}}}]}}
    expect:
      verdict: denied
      violations: [{rule: max}]
  - name: a hint for a misspelt side names the resource once
    settings: {require: [limit.memory]}
    object: &pod {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "nginx:1.29"}]}}
    expect: {verdict: error, error: write limits.memory for}
  - name: a hint keeps the dots of a resource's domain
    settings: {require: [resources.Requests.nvidia.com/gpu]}
    object: *pod
    expect: {verdict: error, error: write requests.nvidia.com/gpu for}
  - name: a hint for a resource alone offers both sides
    settings: {require: [nvidia.com/gpu]}
    object: *pod
    expect: {verdict: error, error: write requests.nvidia.com/gpu or limits.nvidia.com/gpu}
  - name: a hint is never made of what is no resource
    settings: {require: [limit.mem]}
    object: *pod
    expect: {verdict: error, error: is not an entry such as requests.cpu or limits.memory}
