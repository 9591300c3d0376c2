# Denied: it reaches into the node.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: node-agent
  namespace: monitoring
spec:
  selector:
    matchLabels:
      app: node-agent
  template:
    metadata:
      labels:
        app: node-agent
    spec:
      hostPID: true
      containers:
        - name: agent
          image: registry.example.com/sre/agent:latest
          securityContext:
            privileged: true
