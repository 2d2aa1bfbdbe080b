about: A thousand shards spread over three replicas. Two more join, one crashes, and the first three are rolled out.
duration: 2m
pods:
  - {name: app, replicas: 3, release: "leasehold+shards=1000:leases", drain: 1s}
  - {name: extra, replicas: 2, release: "leasehold+shards=1000:leases", start: 20s}
events:
  - {at: 40s, do: crash, who: extra-0, for: 1h}
  - {at: 80s, do: rollout, who: app, to: "leasehold+shards=1000:leases"}
