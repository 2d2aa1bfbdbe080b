about: A dead partial claim has the greatest token, and a request must not go to its store.
duration: 1m17s
seed: 13
pods:
  - name: a
    replicas: 1
    release: leasehold+gate:etcd@3.99s/3.221s/1.794s/11.97s
    drain: 3s
    priority: -1
  - name: b
    replicas: 1
    release: leasehold:leases+etcd@3.99s/3.221s/1.794s/11.97s
    start: 4.569s
events:
  - {do: deny, verbs: [watch]}
  - {at: 15s, do: slow, who: leader, latency: 1s, for: 4s}
  - {at: 21.5295s, do: crash, who: standby, for: 13ms}
  - {at: 21.536s, do: delete}
  - {at: 22s, do: restart, who: standby}
