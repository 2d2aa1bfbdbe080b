about: Each claim on the deleted lock passes on the last duration, which must not grow on the way.
duration: 19s
seed: 979056
pods:
  - name: b
    replicas: 1
    release: leasehold:configmapsleases@1.459s/1.2385s/760ms
events:
  - {at: 1s, do: delete}
  - {at: 804ms, do: delete}
  - {at: 1.466s, do: delete}
  - {at: 4s, do: delete}
  - {at: 6s, do: crash, who: standby, for: 172ms}
  - {at: 6s, do: delete, lock: configmaps}
