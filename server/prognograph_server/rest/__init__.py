"""JSON over HTTP: the Open Inference Protocol's REST form, and a plain call for patients."""
