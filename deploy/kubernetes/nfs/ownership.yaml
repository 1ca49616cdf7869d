# Gives the store to the images' user. It is apart from the base because it runs as root.
apiVersion: batch/v1
kind: Job
metadata:
  name: prognograph-own-store
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 3600
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsUser: 0
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: chown
          image: prognograph-server
          command: [chown, -R, "10001:10001", /store/]
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [CHOWN, DAC_OVERRIDE]}
          volumeMounts:
            - {name: store, mountPath: /store}
      volumes:
        - name: store
          persistentVolumeClaim: {claimName: prognograph-store}
