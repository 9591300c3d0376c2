apiVersion: v1
kind: Secret
metadata: {name: tenant-login, namespace: platform, uid: a1, labels: {generate.kyverno.io/clone-source: ""}}
data: {token: bG9naW4=}
---
apiVersion: v1
kind: Secret
metadata: {name: authority, namespace: platform, labels: {shared: "yes"}}
data: {token: c2hhcmVk}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: history-web, namespace: tenant-a}
data: {versions: "1"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: history-web, namespace: tenant-b}
data: {versions: "1"}
