"""How good predictions are: metrics, calibration and curves, all weighted for censoring."""
