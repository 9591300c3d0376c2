apiVersion: v1
kind: Pod
metadata: {name: logs}
spec:
  containers: [{name: app, image: registry.example.com/app:1, securityContext: {privileged: true}}]
  volumes: [{name: host, hostPath: {path: /var/log}}]
