apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata: {name: imported}
policies: [../policies.yaml]
exceptions: [../exceptions.yaml]
resources: [objects.yaml]
paramResources: [params.yaml]
variables: values.yaml
results:
  - {policy: pods, rule: pinned, result: fail, resources: [bad, bad-deployment, tool-elsewhere, tool-cron]}
  - {policy: pods, rule: pinned, result: pass, resources: [good]}
  - {policy: pods, rule: pinned, result: skip, resources: [sandboxed, tool-pod, tool-deployment]}
  - {policy: pods, rule: pinned, result: skip, resources: [bad], operation: UPDATE}
  - {policy: pods, rule: baseline, result: fail, resources: [privileged]}
  - {policy: pods, rule: baseline, result: pass, resources: [bad, bad-deployment]}
  - {policy: accounts, rule: not-admin, result: fail, resources: [bad, tool-cron]}
  - {policy: accounts, rule: not-admin, result: pass, resources: [good, bad-deployment]}
  - {policy: settings, rule: owned, result: fail, resources: [shop/app-1]}
  - {policy: settings, rule: owned, result: pass, resources: [app-2, app-3, app-4, app-10]}
  - {policy: settings, rule: owned, result: skip, resources: [app-5], operation: CREATE}
  - {policy: settings, rule: kept, result: fail, resources: [app-5]}
  - {policy: settings, rule: kept, result: pass, resources: [app-2], operation: DELETE}
  - {policy: shop/local, rule: immutable, result: fail, resources: [app-1]}
  - {policy: shop/local, rule: immutable, result: skip, resources: [app-4]}
  - {policy: network, isValidatingPolicy: true, result: fail, resources: [bad, tool-cron]}
  - {policy: network, isValidatingPolicy: true, result: fail, resources: [bad], operation: UPDATE}
  - {policy: network, isValidatingPolicy: true, result: pass, resources: [good, agent]}
