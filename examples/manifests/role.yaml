# An account that may hold the Lease "billing" in its own namespace.
#   kubectl apply -n NAMESPACE -f role.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: billing
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: billing-leader
rules:
  # RBAC can't limit create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # get and update are needed. watch makes handover instant, and patch keeps the
  # term while the API server is very slow.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [billing]
    verbs: [get, update, patch, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: billing-leader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: billing-leader
subjects:
  - kind: ServiceAccount
    name: billing
