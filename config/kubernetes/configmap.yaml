# A master does not watch its file. After an edit: kubectl -n shop rollout restart deployment/shop-workers
apiVersion: v1
kind: ConfigMap
metadata:
  name: shop-workers
  namespace: shop
data:
  drover.yaml: |
    socket: /run/drover/drover.sock
    state_directory: /run/drover/state
    http:
      listen: "0.0.0.0:9750"
      token: ${DROVER_HTTP_TOKEN}
      metrics_token: ${DROVER_METRICS_TOKEN}
    apps:
      shop:
        directory: /var/www/shop
        fleet: true            # without it, each pod would report the whole backlog as its own demand
        pools:
          main:
            queues: [{name: high, weight: 3}, default]
            max_workers: 10    # in each pod; the ScaledObject's threshold and the memory limit go with it
            tries: 3
            timeout: 15m       # the longest job
            stop_timeout: 16m  # above that, and below terminationGracePeriodSeconds
