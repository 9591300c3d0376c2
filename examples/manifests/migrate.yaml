# Sets nothing but its image. The mutators in ../policies.yaml supply the rest.
apiVersion: v1
kind: Pod
metadata:
  name: migrate
  namespace: shop
spec:
  restartPolicy: Never
  containers:
    - name: migrate
      image: postgres:17
      command: [psql, --file, /sql/schema.sql]
      securityContext:
        runAsUser: 999
      volumeMounts:
        - name: sql
          mountPath: /sql
  volumes:
    - name: sql
      configMap:
        name: schema
