apiVersion: apps/v1
kind: Deployment
metadata:
  name: prognograph
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: prognograph}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: prognograph}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40 # the delay, and 20 seconds to drain
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: prognograph}
      containers:
        - name: server
          image: prognograph-server
          env:
            - {name: PROGNOGRAPH_SERVE_TLS_CERT, value: /secrets/tls/tls.crt}
            - {name: PROGNOGRAPH_SERVE_TLS_KEY, value: /secrets/tls/tls.key}
            - {name: PROGNOGRAPH_SERVE_TOKEN_FILE, value: /secrets/tokens/tokens}
            - {name: PROGNOGRAPH_SERVE_HEALTH_PORT, value: "50052"}
            - {name: PROGNOGRAPH_SERVE_METRICS_HOST, value: 0.0.0.0}
            - {name: PROGNOGRAPH_SERVE_DRAIN_DELAY, value: "10"}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: health, containerPort: 50052}
            - {name: metrics, containerPort: 9464}
          startupProbe:
            grpc: {port: 50052}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            grpc: {port: 50052}
            periodSeconds: 3
            timeoutSeconds: 2
            failureThreshold: 2
          livenessProbe:
            grpc: {port: 50052}
            periodSeconds: 15
            timeoutSeconds: 5
            failureThreshold: 4
          # One process uses about one core. With equal requests and limits, a node can give it one of its own.
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {cpu: "1", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: store, mountPath: /store, readOnly: true}
            - {name: tls, mountPath: /secrets/tls, readOnly: true}
            - {name: tokens, mountPath: /secrets/tokens, readOnly: true}
      volumes:
        - name: store
          persistentVolumeClaim: {claimName: prognograph-store}
        - name: tls
          secret: {secretName: prognograph-tls}
        - name: tokens
          secret: {secretName: prognograph-tokens}
---
# Headless, so that a client sees every replica and spreads its calls over them.
apiVersion: v1
kind: Service
metadata:
  name: prognograph
  labels: {app.kubernetes.io/name: prognograph}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: prognograph}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: metrics, port: 9464, targetPort: metrics}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: prognograph
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: prognograph}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: prognograph
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: prognograph}
---
# Metrics have no sign-in, so only the monitoring namespace may read them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: prognograph
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: prognograph}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: grpc}]
    - ports: [{port: metrics}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
