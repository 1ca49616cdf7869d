apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: prognograph-train
spec:
  # Only the head has the cohorts. Ray quotes each word on its way there, so the glob needs a shell of its own.
  entrypoint: sh -c 'exec prognograph train /cohorts/model/* --name model --outcome died --device cuda'
  shutdownAfterJobFinishes: true
  activeDeadlineSeconds: 21600
  submitterPodTemplate:
    metadata:
      labels: &labels {app.kubernetes.io/name: prognograph-train}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: &user
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: submitter
          image: prognograph-trainer-gpu
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext: &unprivileged
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
  rayClusterSpec:
    # The image's. Given none, KubeRay probes the pods with wget, which the image lacks.
    rayVersion: 2.61.0
    # KubeRay makes a token, and gives it to every pod. `ray start` stops without one.
    authOptions: {mode: token}
    headGroupSpec:
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        metadata:
          labels: *labels
        spec:
          automountServiceAccountToken: false
          securityContext: *user
          containers:
            - name: ray-head
              image: prognograph-trainer-gpu
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {cpu: "2", memory: 8Gi}
              securityContext: *unprivileged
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
            automountServiceAccountToken: false
            securityContext: *user
            containers:
              - name: ray-worker
                image: prognograph-trainer-gpu
                # The cores are for the graph searches and baselines.
                resources:
                  requests: {cpu: "8", memory: 16Gi}
                  limits: {cpu: "8", memory: 16Gi, nvidia.com/gpu: 1}
                securityContext: *unprivileged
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
    # The operator asks the dashboard how the job is doing. Helm and kustomize both give it this label.
    - ports: [{port: 8265}]
      from:
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/component: kuberay-operator}
