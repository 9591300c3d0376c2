apiVersion: v1
kind: Namespace
metadata: {name: tenant-a}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: queues, namespace: tenant-a}
data: {names: "fast,idle,slow"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: release, namespace: tenant-a}
data: {version: "2"}
