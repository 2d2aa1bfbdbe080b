about: Two elections on one overloaded API server. client-go restarts; leasehold keeps its term.
duration: 20m
pods:
  - {name: client-go, job: client-go, replicas: 2, release: "client-go:lease/a"}
  - {name: leasehold, job: leasehold, replicas: 2, release: "leasehold:lease/b"}
events:
  - {at: 2m, do: slow, latency: {p50: 2s, p99: 20s}, for: 15m}
