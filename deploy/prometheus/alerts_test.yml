# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: Down fires
    interval: 1m
    input_series:
      - series: up{job="prognograph"}
        values: 0x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographDown",alertstate="firing"})
        eval_time: 10m
        exp_samples: [{value: 1}]
  - name: Down is quiet
    interval: 1m
    input_series:
      - series: up{job="prognograph"}
        values: 1x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographDown",alertstate="firing"})
        eval_time: 10m
        exp_samples: []
  - name: Failing fires
    interval: 1m
    input_series:
      - series: prognograph_requests_total{method="Predict",status="OK"}
        values: 0+100x60
      - series: prognograph_requests_total{method="Predict",status="INTERNAL"}
        values: 0+5x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographFailing",alertstate="firing"})
        eval_time: 20m
        exp_samples: [{value: 1}]
  - name: Failing is quiet
    interval: 1m
    input_series:
      - series: prognograph_requests_total{method="Predict",status="OK"}
        values: 0+100x60
      - series: prognograph_requests_total{method="Predict",status="INTERNAL"}
        values: 0+0.5x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographFailing",alertstate="firing"})
        eval_time: 20m
        exp_samples: []
  - name: BadRequests fires
    interval: 1m
    input_series:
      - series: prognograph_requests_total{model="m",status="OK"}
        values: 0+100x60
      - series: prognograph_requests_total{model="m",status="INVALID_ARGUMENT"}
        values: 0+50x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographBadRequests",alertstate="firing"})
        eval_time: 40m
        exp_samples: [{value: 1}]
  - name: BadRequests is quiet
    interval: 1m
    input_series:
      - series: prognograph_requests_total{model="m",status="OK"}
        values: 0+100x60
      - series: prognograph_requests_total{model="m",status="INVALID_ARGUMENT"}
        values: 0+5x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographBadRequests",alertstate="firing"})
        eval_time: 40m
        exp_samples: []
  - name: Overloaded fires
    interval: 1m
    input_series:
      - series: prognograph_requests_total{status="OK"}
        values: 0+100x60
      - series: prognograph_requests_total{status="RESOURCE_EXHAUSTED"}
        values: 0+10x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographOverloaded",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{value: 1}]
  - name: Overloaded is quiet
    interval: 1m
    input_series:
      - series: prognograph_requests_total{status="OK"}
        values: 0+100x60
      - series: prognograph_requests_total{status="RESOURCE_EXHAUSTED"}
        values: 0x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographOverloaded",alertstate="firing"})
        eval_time: 30m
        exp_samples: []
  - name: Slow fires
    interval: 1m
    input_series:
      - series: prognograph_request_duration_seconds_bucket{method="Predict",model="m",le="0.01"}
        values: 0+50x60
      - series: prognograph_request_duration_seconds_bucket{method="Predict",model="m",le="0.25"}
        values: 0+100x60
      - series: prognograph_request_duration_seconds_bucket{method="Predict",model="m",le="+Inf"}
        values: 0+100x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographSlow",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{value: 1}]
  - name: Slow is quiet
    interval: 1m
    input_series:
      - series: prognograph_request_duration_seconds_bucket{method="Predict",model="m",le="0.01"}
        values: 0+100x60
      - series: prognograph_request_duration_seconds_bucket{method="Predict",model="m",le="0.25"}
        values: 0+100x60
      - series: prognograph_request_duration_seconds_bucket{method="Predict",model="m",le="+Inf"}
        values: 0+100x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographSlow",alertstate="firing"})
        eval_time: 30m
        exp_samples: []
  - name: LoadFailing fires
    interval: 1m
    input_series:
      - series: prognograph_model_load_failing{model="m"}
        values: 1x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographLoadFailing",alertstate="firing"})
        eval_time: 10m
        exp_samples: [{value: 1}]
  - name: LoadFailing is quiet
    interval: 1m
    input_series:
      - series: prognograph_model_load_failing{model="m"}
        values: 0x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographLoadFailing",alertstate="firing"})
        eval_time: 10m
        exp_samples: []
  - name: StoreDamaged fires
    interval: 1m
    input_series:
      - series: prognograph_store_damaged{model="m",part="live"}
        values: 1x60
      - series: prognograph_store_damaged{model="m",part="decisions"}
        values: 0x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographStoreDamaged",alertstate="firing"})
        eval_time: 5m
        exp_samples: [{value: 1}]
  - name: StoreDamaged is quiet
    interval: 1m
    input_series:
      - series: prognograph_store_damaged{model="m",part="live"}
        values: 0x60
      - series: prognograph_store_damaged{model="m",part="decisions"}
        values: 1x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographStoreDamaged",alertstate="firing"})
        eval_time: 5m
        exp_samples: []
  - name: RecordsDamaged fires
    interval: 1m
    input_series:
      - series: prognograph_store_damaged{model="m",part="live"}
        values: 0x60
      - series: prognograph_store_damaged{model="m",part="decisions"}
        values: 1x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographRecordsDamaged",alertstate="firing"})
        eval_time: 5m
        exp_samples: [{value: 1}]
  - name: RecordsDamaged is quiet
    interval: 1m
    input_series:
      - series: prognograph_store_damaged{model="m",part="live"}
        values: 1x60
      - series: prognograph_store_damaged{model="m",part="decisions"}
        values: 0x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographRecordsDamaged",alertstate="firing"})
        eval_time: 5m
        exp_samples: []
  - name: StoreStalled fires
    interval: 1m
    input_series:
      - series: prognograph_store_look_age_seconds{instance="a"}
        values: 1+60x60
      - series: prognograph_store_look_age_seconds{instance="b"}
        values: 1x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographStoreStalled",alertstate="firing"})
        eval_time: 5m
        exp_samples: [{value: 1}]
  - name: StoreStalled is quiet
    interval: 1m
    input_series:
      - series: prognograph_store_look_age_seconds
        values: 1x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographStoreStalled",alertstate="firing"})
        eval_time: 5m
        exp_samples: []
  - name: InputDrift fires
    interval: 1m
    input_series:
      - series: prognograph_input_drift{model="m",input="age"}
        values: 0.4x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographInputDrift",alertstate="firing"})
        eval_time: 40m
        exp_samples: [{value: 1}]
  - name: InputDrift is quiet
    interval: 1m
    input_series:
      - series: prognograph_input_drift{model="m",input="age"}
        values: 0.1x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographInputDrift",alertstate="firing"})
        eval_time: 40m
        exp_samples: []
  - name: InputMissing fires
    interval: 1m
    input_series:
      - series: prognograph_input_missing_ratio{model="m",input="age"}
        values: 0.9x60
      - series: prognograph_input_training_missing_ratio{model="m",input="age"}
        values: 0.3x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographInputMissing",alertstate="firing"})
        eval_time: 40m
        exp_samples: [{value: 1}]
  - name: InputMissing is quiet
    interval: 1m
    input_series:
      - series: prognograph_input_missing_ratio{model="m",input="age"}
        values: 0.4x60
      - series: prognograph_input_training_missing_ratio{model="m",input="age"}
        values: 0.3x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographInputMissing",alertstate="firing"})
        eval_time: 40m
        exp_samples: []
  - name: PredictionsShifted fires
    interval: 1m
    input_series:
      - series: prognograph_prediction_count{model="m"}
        values: 0+10x240
      - series: prognograph_prediction_sum{model="m"}
        values: 0+1x150 153+3x89
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographPredictionsShifted",alertstate="firing"})
        eval_time: 210m
        exp_samples: [{value: 1}]
  - name: PredictionsShifted is quiet
    interval: 1m
    input_series:
      - series: prognograph_prediction_count{model="m"}
        values: 0+10x240
      - series: prognograph_prediction_sum{model="m"}
        values: 0+1x240
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographPredictionsShifted",alertstate="firing"})
        eval_time: 210m
        exp_samples: []
  - name: NumbersShifted fires
    interval: 1m
    input_series:
      - series: prognograph_prediction_bucket{model="m",le="+Inf"}
        values: 0+20x240
      - series: prognograph_outcome_scale{model="m"}
        values: 2x240
      - series: prognograph_prediction_recent_mean{model="m"}
        values: -1x150 1x89
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographNumbersShifted",alertstate="firing"})
        eval_time: 210m
        exp_samples: [{value: 1}]
  - name: NumbersShifted is quiet
    interval: 1m
    input_series:
      - series: prognograph_prediction_bucket{model="m",le="+Inf"}
        values: 0+20x240
      - series: prognograph_outcome_scale{model="m"}
        values: 2x240
      - series: prognograph_prediction_recent_mean{model="m"}
        values: -0.1x150 0.1x89
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographNumbersShifted",alertstate="firing"})
        eval_time: 210m
        exp_samples: []
  - name: RetrainingFailed fires
    interval: 1m
    input_series:
      - series: prognograph_retraining_result{model="m",result="failed"}
        values: 1x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographRetrainingFailed",alertstate="firing"})
        eval_time: 5m
        exp_samples: [{value: 1}]
  - name: RetrainingFailed is quiet
    interval: 1m
    input_series:
      - series: prognograph_retraining_result{model="m",result="failed"}
        values: 0x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographRetrainingFailed",alertstate="firing"})
        eval_time: 5m
        exp_samples: []
  - name: ModelOld fires
    interval: 1m
    input_series:
      - series: prognograph_model_created_timestamp_seconds{model="m"}
        values: -48000000x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographModelOld",alertstate="firing"})
        eval_time: 5m
        exp_samples: [{value: 1}]
  - name: ModelOld is quiet
    interval: 1m
    input_series:
      - series: prognograph_model_created_timestamp_seconds{model="m"}
        values: 0x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographModelOld",alertstate="firing"})
        eval_time: 5m
        exp_samples: []
  - name: RetrainingHeld fires
    interval: 1m
    input_series:
      - series: prognograph_retraining_held{model="m"}
        values: 1x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographRetrainingHeld",alertstate="firing"})
        eval_time: 5m
        exp_samples: [{value: 1}]
  - name: RetrainingHeld is quiet
    interval: 1m
    input_series:
      - series: prognograph_retraining_held{model="m"}
        values: 0x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographRetrainingHeld",alertstate="firing"})
        eval_time: 5m
        exp_samples: []
  - name: CalibrationLost fires
    interval: 1m
    input_series:
      - series: prognograph_outcome_check_lost{model="m",quality="calibration"}
        values: 1x60
      - series: prognograph_outcome_check_lost{model="m",quality="discrimination"}
        values: 0x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographCalibrationLost",alertstate="firing"})
        eval_time: 5m
        exp_samples: [{value: 1}]
  - name: CalibrationLost is quiet
    interval: 1m
    input_series:
      - series: prognograph_outcome_check_lost{model="m",quality="calibration"}
        values: 0x60
      - series: prognograph_outcome_check_lost{model="m",quality="discrimination"}
        values: 1x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographCalibrationLost",alertstate="firing"})
        eval_time: 5m
        exp_samples: []
  - name: DiscriminationLost fires
    interval: 1m
    input_series:
      - series: prognograph_outcome_check_lost{model="m",quality="discrimination"}
        values: 1x60
      - series: prognograph_outcome_check_lost{model="m",quality="calibration"}
        values: 0x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographDiscriminationLost",alertstate="firing"})
        eval_time: 5m
        exp_samples: [{value: 1}]
  - name: DiscriminationLost is quiet
    interval: 1m
    input_series:
      - series: prognograph_outcome_check_lost{model="m",quality="discrimination"}
        values: 0x60
      - series: prognograph_outcome_check_lost{model="m",quality="calibration"}
        values: 1x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographDiscriminationLost",alertstate="firing"})
        eval_time: 5m
        exp_samples: []
  - name: OutcomeCheckStale fires
    interval: 1m
    input_series:
      - series: prognograph_model_created_timestamp_seconds{model="m"}
        values: -18000000x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographOutcomeCheckStale",alertstate="firing"})
        eval_time: 5m
        exp_samples: [{value: 1}]
  - name: OutcomeCheckStale is quiet
    interval: 1m
    input_series:
      - series: prognograph_model_created_timestamp_seconds{model="m"}
        values: -18000000x60
      - series: prognograph_outcome_check_timestamp_seconds{model="m"}
        values: 0x60
    promql_expr_test:
      - expr: count(ALERTS{alertname="PrognographOutcomeCheckStale",alertstate="firing"})
        eval_time: 5m
        exp_samples: []
