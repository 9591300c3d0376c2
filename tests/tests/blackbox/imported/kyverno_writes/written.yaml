apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: tenant-a}
data: {tenant: tenant-a}
---
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: tenant-a}
data: {token: bG9naW4=}
---
apiVersion: v1
kind: Secret
metadata: {name: authority, namespace: tenant-a, labels: {shared: "yes"}}
data: {token: c2hhcmVk}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: queue-fast, namespace: tenant-a}
data: {place: at 0}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: queue-slow, namespace: tenant-a}
data: {place: at 2}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: history-web, namespace: tenant-a}
data: {versions: "1,2"}
