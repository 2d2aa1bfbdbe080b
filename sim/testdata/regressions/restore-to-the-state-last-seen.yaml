about: A restore brings back the garbled record that a standby was waiting out, so it has no way to know.
duration: 51s
seed: 2
pods:
  - name: a
    replicas: 2
    release: leasehold:leases
events:
  - {at: 4s, do: silent-watches}
  - {at: 20s, do: garble}
  - {at: 35.207s, do: restore, by: 2s}
