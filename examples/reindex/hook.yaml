# A hook that takes ten minutes, so that there is time to cancel it.
apiVersion: batch/v1
kind: Job
metadata:
  name: reindex
  annotations:
    podwright.dev/hook: pre
spec:
  backoffLimit: 0
  template:
    metadata:
      annotations:
        # On the simulated nodes of "podwright dev" no command runs, and these stand in for it.
        sim.podwright.dev/run-seconds: "600"
        sim.podwright.dev/log: reindexing (simulated)
        sim.podwright.dev/stop-seconds: "1"
        sim.podwright.dev/stop-log: stopped cleanly (simulated)
    spec:
      restartPolicy: Never
      containers:
        - name: reindex
          image: busybox:1.37
          command:
            - sh
            - -c
            - |
              trap 'echo "stopped cleanly"; exit 1' TERM
              echo "reindexing"
              sleep 600 & wait
