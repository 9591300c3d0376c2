# What cluster.yaml is to Stile.
apiVersion: cli.kyverno.io/v1alpha1
kind: Values
globalValues:
  tiers.data.allowed: '["web", "none"]'
namespaceSelector:
  - {name: shop, labels: {env: prod}}
  - {name: lab, labels: {env: dev}}
