apiVersion: cli.kyverno.io/v1alpha1
kind: Values
namespaceSelector: [{name: shop, labels: {stage: production}}]
policies: [{name: settings, resources: [{name: app-5, values: {request.operation: DELETE}}]}]
