about: The store refuses everybody for a minute. Plain work is stopped and started; gated work waits, and goes on in the same process.
duration: 3m
pods:
  - {name: client-go, job: client-go, replicas: 3, release: "client-go:lease/a"}
  - {name: gated, job: gated, replicas: 3, release: "leasehold+gate:lease/b"}
events:
  - {at: 40s, do: fail, for: 1m}
