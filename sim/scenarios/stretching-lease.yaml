about: Round trips climb to 13s. Nobody can hold a fixed lease of 15s; one of 5s stretches, and later shrinks, so that a crash costs 5s again.
duration: 25m
pods:
  - {name: fixed, job: fixed, replicas: 2, release: "leasehold:lease/a"}
  - {name: stretching, job: stretching, replicas: 2, release: "leasehold+gate:lease/b@5s/3.3s/1.1s/2m"}
events:
  - {at: 1m, do: slow, latency: 2s, for: 1m}
  - {at: 2m, do: slow, latency: 5s, for: 1m}
  - {at: 3m, do: slow, latency: 13s, for: 6m}
  - {at: 22m, do: crash, who: leader, for: 3m}
