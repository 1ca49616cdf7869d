apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: prognograph-train
spec:
  entrypoint: prognograph train /cohorts/model/*.csv --name model --outcome died --device cuda
  shutdownAfterJobFinishes: true
  submitterPodTemplate:
    metadata:
      labels: &labels {app.kubernetes.io/name: prognograph-train}
    spec:
      restartPolicy: Never
      securityContext: &user
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
      containers:
        - name: submitter
          image: &image prognograph-trainer:0.1.0
  rayClusterSpec:
    headGroupSpec:
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        metadata:
          labels: *labels
        spec:
          securityContext: *user
          containers:
            - name: ray-head
              image: *image
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {cpu: "2", memory: 8Gi}
              volumeMounts:
                - {name: store, mountPath: /store}
                - {name: cohorts, mountPath: /cohorts, readOnly: true}
          volumes:
            - name: store
              persistentVolumeClaim: {claimName: prognograph-store}
            - name: cohorts
              persistentVolumeClaim: {claimName: prognograph-cohorts}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          metadata:
            labels: *labels
          spec:
            securityContext: *user
            containers:
              - name: ray-worker
                image: *image
                # The cores are for the graph searches and baselines.
                resources:
                  requests: {cpu: "8", memory: 16Gi}
                  limits: {cpu: "8", memory: 16Gi, nvidia.com/gpu: 1}
---
# Whoever reaches Ray can run code beside the cohort, so only its own pods and the operator may.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: prognograph-train
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: prognograph-train}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: prognograph-train}
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/name: kuberay-operator}
