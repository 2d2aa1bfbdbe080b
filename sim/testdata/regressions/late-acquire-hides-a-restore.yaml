about: A new watch is the only sign of a restore, and the late acquire of a dropped claim then hides it.
duration: 37s
seed: 2017480
latency: {p50: 149ms, p99: 1.192s}
pods:
  - name: a
    replicas: 2
    release: leasehold:etcd@18.186s/14.162s/7.092s
  - name: b
    replicas: 2
    release: leasehold:etcd@18.186s/14.162s/7.092s
events:
  - {at: 2s, do: pause, for: 16s}
  - {at: 3s, do: lose-replies, who: a-1, share: 20%, for: 16s}
  - {at: 8s, do: lose-replies, who: leader, for: 23s}
  - {at: 19.139s, do: restore, by: 9s}
