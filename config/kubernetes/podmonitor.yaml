# For the Prometheus Operator. Add the labels that your Prometheus's podMonitorSelector asks for.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: shop-workers
  namespace: shop
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: shop-workers
  podMetricsEndpoints:
    - port: http
      path: /metrics
      interval: 15s
      authorization:
        type: Bearer
        credentials: {name: shop-drover, key: metrics-token}
      relabelings:
        # The name that prometheus-rules.yaml expects.
        - {action: replace, targetLabel: job, replacement: drover}
