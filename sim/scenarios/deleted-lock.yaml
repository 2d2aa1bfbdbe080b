about: Someone deletes the lock while the leader is cut off. leasehold's standbys still wait.
duration: 90s
pods:
  - {name: client-go, job: client-go, replicas: 2, release: "client-go:lease/a"}
  - {name: leasehold, job: leasehold, replicas: 2, release: "leasehold:lease/b"}
events:
  - {at: 20s, do: partition, who: leader, for: 30s}
  - {at: 21s, do: delete}
