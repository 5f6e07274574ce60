image: busybox:1.37
replicas: 2
greeting: hello
