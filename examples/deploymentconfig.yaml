# An OpenShift Template, for "podwright convert".
apiVersion: template.openshift.io/v1
kind: Template
metadata:
  name: blog
parameters:
  - { name: NAME, required: true }
objects:
  - apiVersion: apps.openshift.io/v1
    kind: DeploymentConfig
    metadata:
      name: ${NAME}
    spec:
      replicas: 2
      strategy:
        type: Rolling
        rollingParams:
          pre:
            failurePolicy: Abort
            execNewPod: { containerName: web, command: [echo, migrating] }
      triggers:
        - type: ConfigChange
        - type: ImageChange
          imageChangeParams:
            automatic: true
            containerNames: [web]
            from: { kind: ImageStreamTag, name: "${NAME}:latest" }
      template:
        metadata:
          labels: { app: "${NAME}" }
        spec:
          containers:
            - name: web
              image: " "
              command: [sh, -c, 'trap "exit 0" TERM; httpd -f -p 8080 -h /tmp & wait']
  - apiVersion: v1
    kind: Service
    metadata:
      name: ${NAME}
    spec:
      selector: { deploymentconfig: "${NAME}" }
      ports: [{ port: 8080 }]
