about: A StatefulSet moves from a Lease to etcd through both, with a rollback on the way.
duration: 3m
pods:
  - {replicas: 3, kind: statefulset, release: "leasehold:leases"}
events:
  - {at: 20s, do: rollout, to: "leasehold:leases+etcd"}
  - {at: 50s, do: rollback}
  - {at: 80s, do: rollout, to: "leasehold:leases+etcd"}
  - {at: 2m, do: rollout, to: "leasehold:etcd"}
  - {at: 150s, do: expire-lease}
