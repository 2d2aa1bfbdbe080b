about: A user skips the release that held both locks.
duration: 90s
pods:
  - replicas: 3
    release: client-go:configmaps
events:
  - {at: 20s, do: rollout, to: "leasehold:leases", step: 10s}
