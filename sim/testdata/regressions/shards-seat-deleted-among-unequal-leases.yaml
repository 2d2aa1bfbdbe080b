about: A seat is deleted where no history can be read. A newcomer with a shorter lease must wait for as long as the table says.
duration: 2m
pods:
  - {name: long, release: "leasehold+shards=2:leases@60s/40s/8s"}
  - {name: short, start: 11s, release: "leasehold+shards=2:leases@5s/3s/1s"}
events:
  - {do: deny, who: short, verbs: [watch]}
  - {at: 10s, do: partition, who: long, for: 1h}
  - {at: 10s, do: delete, record: seat-1}
