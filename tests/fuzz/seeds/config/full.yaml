max_workers: 8
apps:
  shop:
    directory: .
    php: [php, -d, a=b]
    env: {A: "b"}
    defaults: &d {tries: 3, backoff: [1s, 2m], memory: 1.5G}
    pools:
      main:
        <<: *d
        queues: [{name: high, weight: 3}, "a,b"]
        balance: auto
        max_time: 1h30m
