about: After a restore, a newcomer founds a table. A replica that knew the old one must wait, though it sees only the new.
duration: 22s
seed: 20
pods:
  - name: a
    replicas: 2
    release: leasehold+shards=12:leases@16.39s/14.327s/9.077s/1m21.95s
events:
  - {at: 4s, do: rollout, to: 'leasehold+shards=12:leases@16.39s/14.327s/9.077s/1m21.95s', who: a, step: 2s}
  - {at: 4s, do: restore, by: 4s}
  - {at: 5s, do: pause, who: leader, for: 27s}
