about: Seats are deleted among replicas that poll. One that waits under a claim of its own must keep it, though etcd vouches for that.
duration: 12m3s
seed: 1
pods:
  - name: a
    replicas: 3
    release: leasehold+shards=2:etcd@1m17.839s/48.5285s/27.781s
events:
  - {do: deny, verbs: [watch]}
  - {at: 3m44s, do: delete, record: seats}
