# Monthly, since a run with no new data does nothing: a year's file is taken up whenever it arrives.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: prognograph-retrain
spec:
  schedule: "0 3 1 * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 21600
      podFailurePolicy:
        rules:
          - action: FailJob # bad input, which another try will not mend
            onExitCodes: {operator: In, values: [2]}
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
            - name: retrain
              image: prognograph-trainer
              command: [sh, -c]
              # Exit code 3, for a model that was kept, is no failure of the job.
              args:
                - prognograph retrain "$MODEL" /cohorts/"$MODEL"/* --json; code=$?; [ $code = 3 ] || exit $code
              env:
                - {name: MODEL, value: model}
              resources:
                requests: {cpu: "4", memory: 8Gi}
                limits: {cpu: "4", memory: 8Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: store, mountPath: /store}
                - {name: cohorts, mountPath: /cohorts, readOnly: true}
                - {name: scratch, mountPath: /tmp}
          volumes:
            - name: store
              persistentVolumeClaim: {claimName: prognograph-store}
            - name: cohorts
              persistentVolumeClaim: {claimName: prognograph-cohorts}
            - name: scratch
              emptyDir: {}
