about: The work needs 25s to stop. client-go lets go of the lock meanwhile; leasehold keeps it.
duration: 90s
pods:
  - {name: client-go, job: client-go, replicas: 2, release: "client-go:lease/a", drain: 25s, release-on-cancel: true}
  - {name: leasehold, job: leasehold, replicas: 2, release: "leasehold:lease/b", drain: 25s}
events:
  - {at: 20s, do: restart, who: leader}
