# Not applied until the hook has succeeded.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
spec:
  selector:
    matchLabels: { app: search }
  template:
    metadata:
      labels: { app: search }
    spec:
      containers:
        - name: search
          image: busybox:1.37
          command: [sh, -c, 'trap "exit 0" TERM; httpd -f -p 8080 -h /tmp & wait']
