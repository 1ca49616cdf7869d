# The base, with servers on GPUs. Only large batches gain from one.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
# The image is replaced by its place, as its name in the base changes with your registry.
patches:
  - target: {kind: Deployment}
    patch: |
      - op: replace
        path: /spec/template/spec/containers/0/image
        value: prognograph-server-gpu
      - op: add
        path: /spec/template/spec/containers/0/resources/limits/nvidia.com~1gpu
        value: 1
      # With this, the CPU image refuses to start.
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: PROGNOGRAPH_SERVE_DEVICE, value: cuda}
# Point this at your registry: kustomize edit set image prognograph-server-gpu=...
images:
  - name: prognograph-server-gpu
    newTag: 0.1.0
