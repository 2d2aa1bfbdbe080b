about: A write that fails just after a loss must not count as a fault for good, where the record then never changes.
duration: 2m50s
seed: 2931
pods:
  - name: a
    replicas: 1
    release: leasehold:etcd
  - name: b
    replicas: 1
    release: leasehold:etcd
    priority: -1
events:
  - {at: 12s, do: lose-requests, who: leader, for: 1m23s}
