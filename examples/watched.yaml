# A workload of no App's, for the watcher. It reads one key of each object.
apiVersion: v1
kind: Secret
metadata:
  name: db
stringData:
  password: example
  note: no container reads this
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  index.html: hello
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    podwright.dev/live-mounts: /www # httpd reads the file at each request
spec:
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      containers:
        - name: web
          image: busybox:1.37
          command: [sh, -c, 'trap "exit 0" TERM; httpd -f -p 8080 -h /www & wait']
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef: { name: db, key: password }
          volumeMounts:
            - { name: settings, mountPath: /www }
      volumes:
        - name: settings
          configMap: { name: settings }
