about: Ten replicas move from a ConfigMap to a Lease in one release.
duration: 90s
pods:
  - replicas: 10
    release: client-go:configmaps
events:
  - {at: 20s, do: rollout, to: "client-go:leases", step: 15s}
