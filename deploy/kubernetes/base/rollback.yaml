# Servers can only read the store. This is never scheduled: start it with
#   kubectl create job --from=cronjob/prognograph-rollback undo-1
apiVersion: batch/v1
kind: CronJob
metadata:
  name: prognograph-rollback
spec:
  schedule: "@yearly"
  suspend: true
  jobTemplate:
    spec:
      backoffLimit: 0 # a second try could go back two versions
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: rollback
              image: prognograph-server
              args: [models, rollback, $(MODEL), --reason, started by an operator]
              env:
                - {name: MODEL, value: model}
              resources:
                requests: {cpu: 100m, memory: 256Mi}
                limits: {memory: 512Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: store, mountPath: /store}
          volumes:
            - name: store
              persistentVolumeClaim: {claimName: prognograph-store}
