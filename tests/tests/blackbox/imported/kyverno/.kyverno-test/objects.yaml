apiVersion: v1
kind: Pod
metadata: {name: good, namespace: shop}
spec: {containers: [{name: a, image: "a:1"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: privileged, namespace: shop}
spec: {containers: [{name: a, image: "a:1", securityContext: {privileged: true}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: bad, namespace: shop}
spec: {serviceAccountName: admin, hostNetwork: true, dnsPolicy: Default, containers: [{name: a, image: "a:latest"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: sandboxed, namespace: sandbox}
spec: {serviceAccountName: admin, hostNetwork: true, dnsPolicy: Default, containers: [{name: a, image: "a:latest"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: tool-pod, namespace: shop}
spec: {serviceAccountName: admin, hostNetwork: true, dnsPolicy: Default, containers: [{name: a, image: "a:latest"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: tool-elsewhere, namespace: bank}
spec: {serviceAccountName: admin, hostNetwork: true, dnsPolicy: Default, containers: [{name: a, image: "a:latest"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: agent, namespace: shop}
spec: {serviceAccountName: admin, hostNetwork: true, dnsPolicy: Default, containers: [{name: a, image: "a:latest"}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: bad-deployment, namespace: shop}
spec:
  template:
    spec: {serviceAccountName: admin, hostNetwork: true, dnsPolicy: Default, containers: [{name: a, image: "a:latest"}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: tool-deployment, namespace: shop}
spec:
  template:
    spec: {serviceAccountName: admin, hostNetwork: true, dnsPolicy: Default, containers: [{name: a, image: "a:latest"}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: tool-cron, namespace: shop}
spec:
  jobTemplate:
    spec:
      template:
        spec: {serviceAccountName: admin, hostNetwork: true, dnsPolicy: Default, containers: [{name: a, image: "a:latest"}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app-1, namespace: shop, annotations: {corp/checked: "yes"}}
data: {}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app-2, namespace: shop, annotations: {corp/checked: "yes"}}
data: {owner: ana}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app-3, namespace: shop, annotations: {corp/checked: "yes"}, labels: {generated: "true"}}
data: {}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app-4, namespace: bank, annotations: {corp/checked: "yes"}}
data: {}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app-5, namespace: shop}
data: {}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app-10, namespace: shop, annotations: {corp/checked: "yes"}}
data: {}
