# For KEDA: pods = the fleet's running and waiting jobs / threshold, rounded up.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: shop-workers
  namespace: shop
spec:
  scaleTargetRef:
    name: shop-workers
  minReplicaCount: 1 # never 0: the pods report the metric, so nothing would start the first
  maxReplicaCount: 20
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: 300
          policies:
            - {type: Percent, value: 25, periodSeconds: 60}
  # One trigger for each pool; the one that asks for the most pods wins.
  triggers:
    - type: prometheus
      name: main
      metricType: AverageValue
      metadata:
        serverAddress: http://prometheus-operated.monitoring.svc:9090
        query: sum(drover_pool_demand{namespace="shop", app="shop", pool="main"})
        threshold: "8" # of the pool's 10 workers, which leaves room for a burst while a pod starts
        ignoreNullValues: "false" # a missing metric is an error, which keeps the pods; it is not zero demand
