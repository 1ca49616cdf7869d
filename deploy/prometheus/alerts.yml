groups:
  - name: prognograph
    rules:
      - alert: PrognographDown
        expr: |
          absent(up{job="prognograph"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            No server answers. Read its log: it does not start without a model that loads.
      - alert: PrognographFailing
        expr: |
          sum by (model, method) (rate(prognograph_requests_total{status=~"INTERNAL|FAILED_PRECONDITION"}[5m]))
          / sum by (model, method) (rate(prognograph_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            Over 1% of calls fail in the server. If that began with a promotion, run `prognograph models
            rollback {{ $labels.model }}`.
      - alert: PrognographBadRequests
        expr: |
          sum by (model) (rate(prognograph_requests_total{status=~"INVALID_ARGUMENT|NOT_FOUND|UNAUTHENTICATED"}[10m]))
          / sum by (model) (rate(prognograph_requests_total[10m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            Over a fifth of calls are refused as wrong. A caller's columns, model name or token may have
            changed.
      - alert: PrognographOverloaded
        expr: |
          sum(rate(prognograph_requests_total{status="RESOURCE_EXHAUSTED"}[5m]))
          / sum(rate(prognograph_requests_total[5m])) > 0.01
          or max(rate(process_cpu_seconds_total{job="prognograph"}[5m])) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            Calls are refused for load, or a server is using a whole core. Add replicas.
      - alert: PrognographSlow
        expr: |
          histogram_quantile(0.99, sum by (model, le) (rate(prognograph_request_duration_seconds_bucket{method=~"Predict|PredictStream"}[5m]))) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            One prediction in 100 takes over 50 ms. Look for a throttled CPU, or large batches.
      - alert: PrognographLoadFailing
        expr: |
          max by (model) (prognograph_model_load_failing) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            The version that should serve cannot be loaded, and an older one may be answering. Read the log,
            and roll back.
      - alert: PrognographStoreDamaged
        expr: |
          max by (model, part) (prognograph_store_damaged{part=~"folder|live|versions"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            A model's files are lost or changed, and a server that restarts may be without it. Check the
            store's mount, and run `prognograph models verify {{ $labels.model }}`.
      - alert: PrognographRecordsDamaged
        expr: |
          max by (model, part) (prognograph_store_damaged{part!~"folder|live|versions"}) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            A model's ledger, history or fingerprints are lost or changed. Its answers are not affected. Run
            `prognograph models verify {{ $labels.model }}`.
      - alert: PrognographStoreStalled
        expr: |
          prognograph_store_look_age_seconds > 120
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            A server has not finished a look at its store for two minutes, and would miss a rollback. Check
            the store's mount.
      - alert: PrognographInputDrift
        expr: |
          avg by (model, input) (prognograph_input_drift) > 0.25
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            An input no longer looks as it did in training. Check its units and codes, and retrain if the
            change is real.
      - alert: PrognographInputMissing
        expr: |
          avg by (model, input) (prognograph_input_missing_ratio - prognograph_input_training_missing_ratio) > 0.2
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            An input is blank far more often than in training. Check the feed that supplies it.
      - alert: PrognographPredictionsShifted
        expr: |
          abs(ln((sum by (model) (increase(prognograph_prediction_sum[1h]))
          / sum by (model) (increase(prognograph_prediction_count[1h])))
          / (sum by (model) (increase(prognograph_prediction_sum[1d] offset 1h))
          / sum by (model) (increase(prognograph_prediction_count[1d] offset 1h))))) > 0.4
          and sum by (model) (increase(prognograph_prediction_count[1h])) > 200
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            The mean prediction has moved by half against the day before. If a promotion did that
            unexpectedly, roll back.
      - alert: PrognographNumbersShifted
        # A ratio means nothing for a number that can be negative.
        expr: |
          abs(avg by (model) (avg_over_time(prognograph_prediction_recent_mean[1h]))
          - avg by (model) (avg_over_time(prognograph_prediction_recent_mean[1d] offset 1h)))
          > 0.5 * max by (model) (prognograph_outcome_scale)
          and sum by (model) (increase(prognograph_prediction_bucket{le="+Inf"}[1h])) > 200
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            The mean predicted number has moved by half of the outcome's standard deviation against the day
            before. If a promotion did that unexpectedly, roll back.
      - alert: PrognographRetrainingFailed
        expr: |
          max by (model) (prognograph_retraining_result{result="failed"}) == 1
        labels: {severity: warning}
        annotations:
          summary: >-
            The last retraining failed. `prognograph models history` has the reason.
      - alert: PrognographModelOld
        expr: |
          time() - max by (model) (prognograph_model_created_timestamp_seconds) > 550 * 86400
        labels: {severity: warning}
        annotations:
          summary: >-
            The live version is over 18 months old. `prognograph models history` says whether retraining has
            run, and why it was kept.
      - alert: PrognographRetrainingHeld
        expr: |
          max by (model) (prognograph_retraining_held) == 1
        labels: {severity: warning}
        annotations:
          summary: >-
            Retraining found what looks like a fault in the new data. `prognograph models history` names the
            column. Correct it, or retrain with --accept.
      - alert: PrognographCalibrationLost
        expr: |
          max by (model) (prognograph_outcome_check_lost{quality="calibration"}) == 1
        labels: {severity: critical}
        annotations:
          summary: >-
            Against recent outcomes, the live version's predictions are clearly too high, too low or wrongly
            spread. `prognograph models show` says how. Check that the outcomes are complete, and retrain.
      - alert: PrognographDiscriminationLost
        expr: |
          max by (model) (prognograph_outcome_check_lost{quality="discrimination"}) == 1
        labels: {severity: critical}
        annotations:
          summary: >-
            Against recent outcomes, the live version tells patients apart clearly less well than it did. Run
            `prognograph validate` with --report, and look for an input that has changed.
      - alert: PrognographOutcomeCheckStale
        expr: |
          time() - (max by (model) (prognograph_outcome_check_timestamp_seconds)
          or max by (model) (prognograph_model_created_timestamp_seconds)) > 200 * 86400
        labels: {severity: warning}
        annotations:
          summary: >-
            The live version has not been checked against new outcomes for 200 days. See that they arrive, and
            that `prognograph validate --record` runs.
