module: builtin:time-window
settings:
  timeZone: America/New_York
  windows: [{days: [Fri, Sat], start: "22:00", end: "06:00"}]
cases:
  - name: holds a job until the window opens in its zone
    now: 2030-01-04T23:00:00Z
    workload: &job
      apiVersion: kueue.x-k8s.io/v1beta2
      kind: Workload
      spec: {podSets: [{name: main, count: 1, template: {spec: {containers: [{name: app, image: trainer}]}}}]}
    expect: {state: pending, message: 2030-01-04 at 22:00 America/New_York, afterSeconds: 14400}
  - name: starts it after midnight, and looks again at the close
    now: 2030-01-06T10:00:00Z
    workload: *job
    expect: {state: ready, afterSeconds: 3600}
  - name: holds it again if the window closes before it starts
    now: 2030-01-06T11:00:00Z
    state: ready
    workload: *job
    expect: {state: pending, message: 2030-01-11 at 22:00}
  - name: lets a running job go on
    now: 2030-01-06T11:00:00Z
    admitted: true
    workload: *job
    expect: {state: ready}
  - name: is an hour shorter when the clocks go forward
    now: 2030-03-10T03:00:00Z
    workload: *job
    expect: {state: ready, afterSeconds: 25200}
  - name: is an hour longer when they go back
    now: 2030-11-03T02:00:00Z
    workload: *job
    expect: {state: ready, afterSeconds: 32400}
  - name: knows UTC by name
    settings: {timeZone: UTC, windows: [{start: "09:00", end: "24:00"}]}
    now: 2030-01-04T23:00:00Z
    workload: *job
    expect: {state: ready, afterSeconds: 3600}
  - name: refuses an unknown zone
    settings: {timeZone: Europe/Atlantis, windows: [{start: "09:00", end: "17:00"}]}
    workload: *job
    expect: {state: error, message: Europe/Atlantis}
