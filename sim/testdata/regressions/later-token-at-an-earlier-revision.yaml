about: The only sight of a new leader carries a revision that a restore has made look old.
duration: 2m43s
seed: 98408
pods:
  - name: a
    replicas: 2
    release: leasehold:configmaps@1m/40s/8s
events:
  - {at: 33s, do: restore, by: 23s}
  - {at: 33.37s, do: partition, who: leader, for: 1m10s}
  - {at: 1m36s, do: lose-requests, who: leader, for: 1m31s}
  - {at: 1m36s, do: restore, by: 53s}
