about: The Role lacks the new Lease. New pods can't lead, and leave the ConfigMap to the old ones.
duration: 3m
pods:
  - {name: old, replicas: 2, release: "client-go:configmaps"}
  - {name: new, replicas: 2, release: "leasehold:configmapsleases", start: 10s}
events:
  - {do: deny, lock: leases, verbs: [get, create, update, patch, watch], for: 2m}
  - {at: 30s, do: crash, who: leader, for: 1m}
  - {at: 140s, do: crash, who: old, for: 1m}
