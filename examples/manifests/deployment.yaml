# Two replicas, of which one at a time runs /app/billing. Needs role.yaml.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: billing
spec:
  replicas: 2
  selector:
    matchLabels: {app: billing}
  template:
    metadata:
      labels: {app: billing}
    spec:
      serviceAccountName: billing
      # The lock is renewed while the command drains, for up to this long.
      terminationGracePeriodSeconds: 60
      containers:
        - name: billing
          image: billing:1.0 # Your image, with leasehold on its PATH.
          command: [leasehold, run, --lock, lease/billing, --listen, ":4040", --]
          args: [/app/billing]
          ports:
            - {name: leasehold, containerPort: 4040}
          # A standby passes. Don't probe /leader for readiness: a rollout would
          # wait for new pods to lead while an old one does.
          livenessProbe:
            httpGet: {path: /healthz, port: leasehold}
