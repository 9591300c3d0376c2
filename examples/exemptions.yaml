# With policies.yaml, this lets manifests/node-agent.yaml through, if someone in the group sre applies it.
apiVersion: stile.dev/v1
kind: Exemption
metadata:
  name: node-agent
spec:
  policies:
    - name: restricted
      rules: [allowPrivilegeEscalation, capabilities_restricted, hostNamespaces, privileged]
    - name: private-registry
      rules: [latest]
  namespaces: [monitoring]
  workloads:
    - {kind: DaemonSet, name: node-agent}
  containers:
    - {name: agent, images: [registry.example.com/sre]}
  requesters:
    groups: [sre]
  owner: sre@example.com
  reason: Reads the metrics of the host's processes
  approval: SEC-1234
  expires: 2030-06-30T00:00:00Z
