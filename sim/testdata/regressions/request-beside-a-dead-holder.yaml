about: The first store still names a dead holder, so a request has to go to the others.
duration: 15s
seed: 3
pods:
  - name: a
    replicas: 1
    release: leasehold:leases+etcd@1.91s/1.09s/400ms
  - name: b
    replicas: 1
    release: leasehold:configmaps+leases+etcd@1.91s/1.09s/400ms
    priority: 1
events:
  - {at: 3s, do: slow-drain, who: leader, by: 2s, for: 2s}
  - {at: 3s, do: lose-requests, who: leader, for: 3s}
  - {at: 3s, do: expire-lease}
