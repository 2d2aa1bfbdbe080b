about: Two leaders freeze past their leases. On waking, client-go's works on; leasehold's doesn't.
duration: 90s
pods:
  - {name: client-go, job: client-go, replicas: 2, release: "client-go:lease/a"}
  - {name: leasehold, job: leasehold, replicas: 2, release: "leasehold:lease/b"}
events:
  - {at: 20s, do: pause, who: leader, for: 30s}
