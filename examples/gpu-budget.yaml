# Kueue jobs may hold 8 GPUs at once in each namespace.
apiVersion: stile.dev/v1
kind: WorkloadCheck
metadata: {name: gpu}
spec:
  checks:
    - module: builtin:budget
      settings: {resource: nvidia.com/gpu, limit: 8, groupBy: namespace}
