# Needs two Secrets: the app's environment, and Drover's tokens.
#   kubectl -n shop create secret generic shop-env --from-env-file=production.env
#   kubectl -n shop create secret generic shop-drover \
#     --from-literal=token="$(openssl rand -hex 16)" --from-literal=metrics-token="$(openssl rand -hex 16)"
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop-workers
  namespace: shop
spec:
  # No `replicas`: KEDA sets it, and each apply would undo that.
  selector:
    matchLabels:
      app.kubernetes.io/name: shop-workers
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: shop-workers
    spec:
      # 17 minutes. On TERM, Drover takes no new job and exits once the running ones have ended.
      terminationGracePeriodSeconds: 1020
      automountServiceAccountToken: false
      # A Service named redis would otherwise set REDIS_PORT to a URL, which Laravel takes for the port.
      enableServiceLinks: false
      # No fsGroup: it makes a volume's files writable by the group, and Drover refuses such a SOCKET.d.
      securityContext:
        runAsNonRoot: true
        runAsUser: 33
        runAsGroup: 33
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # /healthz speaks only for the master. This holds up the rollout of a release that cannot boot.
        - name: check
          image: &image registry.example.com/shop-workers:1
          command: [drover, check, --boot, /var/www/shop]
          envFrom: &envFrom
            - secretRef: {name: shop-env}
          env: &env
            - name: DROVER_CONFIG
              value: /etc/drover/drover.yaml
            - name: DROVER_HTTP_TOKEN
              valueFrom:
                secretKeyRef: {name: shop-drover, key: token}
            - name: DROVER_METRICS_TOKEN
              valueFrom:
                secretKeyRef: {name: shop-drover, key: metrics-token}
            - name: LOG_CHANNEL
              value: stderr
          resources: &resources
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext: &securityContext
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: &volumeMounts
            - {name: config, mountPath: /etc/drover, readOnly: true}
            - {name: run, mountPath: /run/drover}
            - {name: tmp, mountPath: /tmp}
            # Add any other directory that the app writes to.
            - {name: bootstrap-cache, mountPath: /var/www/shop/bootstrap/cache}
            - {name: cache, mountPath: /var/www/shop/storage/framework/cache}
            - {name: views, mountPath: /var/www/shop/storage/framework/views}
            - {name: logs, mountPath: /var/www/shop/storage/logs}
      containers:
        - name: workers
          image: *image
          command: [drover, run]
          ports:
            - {name: http, containerPort: 9750}
          envFrom: *envFrom
          env: *env
          resources: *resources
          securityContext: *securityContext
          volumeMounts: *volumeMounts
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 30
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          # Not /healthz, which fails while a stopping master finishes its jobs.
          livenessProbe:
            exec:
              command: [drover, status]
            periodSeconds: 20
            timeoutSeconds: 10
      volumes:
        - name: config
          configMap: {name: shop-workers}
        - name: run
          emptyDir: {medium: Memory, sizeLimit: 32Mi}
        - {name: tmp, emptyDir: {}}
        - {name: bootstrap-cache, emptyDir: {}}
        - {name: cache, emptyDir: {}}
        - {name: views, emptyDir: {}}
        - {name: logs, emptyDir: {}}
