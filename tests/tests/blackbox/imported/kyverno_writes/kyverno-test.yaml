apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata: {name: writes}
policies: [policies.yaml]
resources: [objects.yaml]
targetResources: [stored.yaml]
results:
  - {policy: tenants, rule: settings, kind: Namespace, resources: [tenant-a], result: pass, generatedResource: written.yaml}
  - policy: tenants
    rule: login
    kind: Namespace
    resources: [tenant-a]
    result: pass
    cloneSourceResource: stored.yaml
    generatedResource: written.yaml
  - policy: tenants
    rule: shared
    kind: Namespace
    resources: [tenant-a]
    result: pass
    cloneSourceResource: stored.yaml
    generatedResource: written.yaml
  - {policy: tenants, rule: queues, kind: ConfigMap, resources: [queues], result: pass, generatedResource: written.yaml}
  - {policy: releases, rule: history, kind: ConfigMap, resources: [tenant-a/history-web], result: pass, patchedResources: written.yaml}
