about: The preferred pod takes over, crash-loops for a while, and gets the lock again once it has stayed up.
duration: 6m
pods:
  - {name: spare, replicas: 2, release: "leasehold:leases"}
  - {name: preferred, release: "leasehold:leases", priority: 1, start: 10s}
events:
  - {at: 45s, do: crash, who: preferred, for: 16s}
  - {at: 85s, do: crash, who: preferred, for: 16s}
  - {at: 125s, do: crash, who: preferred, for: 16s}
  - {at: 165s, do: crash, who: preferred, for: 16s}
