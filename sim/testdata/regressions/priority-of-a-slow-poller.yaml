about: The higher priority polls less often than its lease, so it tries for the lock in vain now and then.
duration: 12m28s
seed: 2
pods:
  - name: a
    replicas: 1
    release: leasehold:leases@15.89s/9.875s/2s
  - name: b
    replicas: 1
    release: leasehold+gate:leases@18.11s/14.488s/10.804s/1m30.55s
    priority: 2
events:
  - {do: deny, verbs: [watch]}
  - {at: 2m8s, do: lose-requests, who: leader, for: 1m31s}
