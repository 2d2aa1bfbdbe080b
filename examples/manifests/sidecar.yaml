# The application runs in every replica, and asks the sidecar before each piece of
# work whether it leads. Needs role.yaml, and Kubernetes 1.29 or later.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: billing-with-sidecar
spec:
  replicas: 2
  selector:
    matchLabels: {app: billing-with-sidecar}
  template:
    metadata:
      labels: {app: billing-with-sidecar}
    spec:
      serviceAccountName: billing
      initContainers:
        # An init container that always restarts is started before the application
        # and stopped after it, so /leader always answers.
        - name: leasehold
          restartPolicy: Always
          image: leasehold:1.0 # From the Dockerfile, or any image with leasehold on its PATH.
          command: [leasehold, run, --lock, lease/billing, --listen, ":4040"]
          ports:
            - {name: leasehold, containerPort: 4040}
          livenessProbe:
            httpGet: {path: /healthz, port: leasehold}
      containers:
        - name: billing
          image: billing:1.0 # Your image.
          env:
            - {name: LEADER_URL, value: "http://127.0.0.1:4040/leader"}
