about: A release raises the timings, but old standbys still wait their own 15s.
duration: 2m
pods:
  - {name: new, release: "client-go:leases@60s/40s/5s"}
  - {name: old, replicas: 2, release: "client-go-v0.26:leases", start: 5s}
events:
  - {at: 30s, do: partition, who: leader, for: 1m}
