# One training run on GPU workers. Needs the KubeRay operator, and the base's volumes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - training.yaml
