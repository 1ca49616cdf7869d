# Apply once, after the base, where the store's volume ignores fsGroup, as NFS often does.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ownership.yaml
# Point this at your registry: kustomize edit set image prognograph-server=...
images:
  - name: prognograph-server
    newTag: 0.1.0
