# Weekly, and so before most retrainings. Outcomes that were recorded already are not recorded again.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: prognograph-validate
spec:
  schedule: "0 1 * * 0"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 1800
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
            - name: validate
              image: prognograph-trainer
              command: [sh, -c]
              # Exit code 3, for files with no new patients yet, is no failure of the job.
              args:
                - prognograph validate "$MODEL" /cohorts/"$MODEL"/* --record --json; code=$?; [ $code = 3 ] || exit $code
              env:
                - {name: MODEL, value: model}
              resources:
                requests: {cpu: "2", memory: 4Gi}
                limits: {cpu: "2", memory: 4Gi}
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
