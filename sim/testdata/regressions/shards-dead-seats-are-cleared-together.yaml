about: Every listed seat is dead, and clearing one must not hide the next from the replica before it.
duration: 2m40s
seed: 18
pods:
  - name: a
    replicas: 3
    release: leasehold+shards=1:leases@17.336s/12.966s/8.41s
  - name: b
    replicas: 1
    release: leasehold+shards=1:leases@17.336s/12.966s/8.41s
  - name: late
    replicas: 1
    release: leasehold+shards=1:leases@4.334s/3.2415s/2.1025s
events:
  - {do: deny, who: a, record: table, verbs: [watch]}
  - {do: deny, who: late, verbs: [watch]}
  - {at: 34s, do: delete, record: seats}
  - {at: 34s, do: partition, who: a, for: 17s}
  - {at: 41s, do: restart, who: standby}
