version: v2
lint:
  use:
    - STANDARD
  # Its names are the standard's.
  ignore:
    - prognograph/inference
breaking:
  use:
    - FILE
