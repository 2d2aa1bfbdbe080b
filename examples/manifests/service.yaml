# Two replicas, and a Service that routes to the one that leads. Needs role.yaml.
apiVersion: v1
kind: Service
metadata:
  name: billing-leader
spec:
  # No selector: the leader writes the EndpointSlice billing-leader-leasehold.
  ports:
    - {name: http, port: 80}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: billing-leader-service
rules:
  - apiGroups: [""]
    resources: [services]
    resourceNames: [billing-leader]
    verbs: [get]
  # RBAC can't limit create by name.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [create]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    resourceNames: [billing-leader-leasehold]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: billing-leader-service
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: billing-leader-service
subjects:
  - kind: ServiceAccount
    name: billing
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: billing-with-service
spec:
  replicas: 2
  selector:
    matchLabels: {app: billing-with-service}
  template:
    metadata:
      labels: {app: billing-with-service}
    spec:
      serviceAccountName: billing
      containers:
        - name: billing
          image: billing:1.0 # Your image, with leasehold on its PATH.
          # With IPv6, write "[$(POD_IP)]:8080".
          command: [leasehold, run, --lock, lease/billing, --address, "$(POD_IP):8080", --service, billing-leader, --listen, ":4040", --]
          args: [/app/billing]
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          ports:
            - {name: http, containerPort: 8080}
            - {name: leasehold, containerPort: 4040}
          livenessProbe:
            httpGet: {path: /healthz, port: leasehold}
