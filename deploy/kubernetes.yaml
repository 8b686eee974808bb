# Set the image and the brokers, then: kubectl apply --filename deploy/kubernetes.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: streamdetect
data:
  config.yaml: |
    kafka:
      bootstrap_servers: kafka:9092
    input:
      topic: metrics
    # alertmanager:
    #   urls: [http://alertmanager-0.alertmanager:9093, http://alertmanager-1.alertmanager:9093]
---
apiVersion: apps/v1
kind: Deployment # All state is in Kafka, so pods need no identity and no disk.
metadata:
  name: streamdetect
spec:
  replicas: 1 # Up to state.partitions.
  selector:
    matchLabels:
      app.kubernetes.io/name: streamdetect
  template:
    metadata:
      labels:
        app.kubernetes.io/name: streamdetect
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: streamdetect
          image: streamdetect:0.1.0
          args: [run, --config, /etc/streamdetect/config.yaml]
          envFrom:
            # For STREAMDETECT_KAFKA__SASL__PASSWORD and the like.
            - secretRef:
                name: streamdetect
                optional: true
          ports:
            - name: http
              containerPort: 9464
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe: # Fails only if the loop is stuck, not when Kafka is away.
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: # For about 20,000 series. After a failure, one pod may have to hold them all.
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/streamdetect, readOnly: true}
            - {name: cache, mountPath: /var/cache/streamdetect}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: streamdetect}
        - name: cache
          emptyDir: {}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: streamdetect
  labels:
    app.kubernetes.io/name: streamdetect
spec:
  selector:
    app.kubernetes.io/name: streamdetect
  publishNotReadyAddresses: true # The page and the metrics matter most while a pod is not ready.
  sessionAffinity: ClientIP # Each pod's page shows its own partitions.
  ports:
    - name: http
      port: 9464
      targetPort: http
