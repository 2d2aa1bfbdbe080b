about: The same move through a release that holds both locks.
duration: 3m
pods:
  - replicas: 10
    release: client-go:configmaps
events:
  - {at: 20s, do: rollout, to: "leasehold:configmapsleases", step: 15s}
  - {at: 100s, do: rollout, to: "leasehold:leases", step: 15s}
