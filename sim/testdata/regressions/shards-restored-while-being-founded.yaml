about: A replica sees the record go back before it has a table, and must still wait.
duration: 27s
seed: 2
latency: 3ms
pods:
  - name: a
    replicas: 3
    release: leasehold+shards=5:configmaps
    same-host: true
  - name: b
    replicas: 1
    release: leasehold+shards=5:configmaps
events:
  - {at: 3.766s, do: restore, by: 3.766s}
  - {at: 6s, do: restart, who: standby}
  - {at: 10s, do: crash, who: standby}
  - {at: 11.14s, do: restart, who: standby}
  - {at: 11.535s, do: restart, who: standby}
  - {at: 11.583s, do: restore, by: 11.583s}
  - {at: 12.144s, do: restore, by: 12.144s}
  - {at: 12.36s, do: restore, by: 5s}
