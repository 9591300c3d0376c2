apiVersion: v1
kind: ConfigMap
metadata: {name: kept, namespace: default}
data: {app-1: "", app-5: ""}
