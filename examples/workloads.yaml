# Two Kueue Workloads that do not fit into gpu-budget.yaml together.
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata: {name: train, namespace: research}
spec:
  queueName: batch
  podSets:
    - name: main
      count: 3
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: app
              image: registry.example.com/train:1
              resources: {limits: {nvidia.com/gpu: 2}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata: {name: tune, namespace: research}
spec:
  queueName: batch
  podSets:
    - name: main
      count: 2
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: app
              image: registry.example.com/tune:1
              resources: {limits: {nvidia.com/gpu: 2}}
