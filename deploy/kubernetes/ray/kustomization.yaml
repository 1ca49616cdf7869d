# One training run on GPU workers. Needs KubeRay 1.6 or later, and the base's volumes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - training.yaml
# Point this at your registry: kustomize edit set image prognograph-trainer-gpu=...
images:
  - name: prognograph-trainer-gpu
    newTag: 0.1.0
