apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  GREETING: {{ .Values.greeting | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
    spec:
      containers:
        - name: web
          image: {{ .Values.image }}
          command:
            - sh
            - -c
            - trap 'exit 0' TERM; echo "$GREETING" > /tmp/index.html; httpd -f -p 8080 -h /tmp & wait
          envFrom:
            - configMapRef:
                name: {{ .Release.Name }}
