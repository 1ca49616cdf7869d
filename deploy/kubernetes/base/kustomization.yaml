# Needs the secrets prognograph-tls (tls.crt, tls.key) and prognograph-tokens (tokens).
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - storage.yaml
  - server.yaml
  - retraining.yaml
  - validation.yaml
  - rollback.yaml
# Point these at your registry: kustomize edit set image prognograph-server=...
images:
  - name: prognograph-server
    newTag: 0.1.0
  - name: prognograph-trainer
    newTag: 0.1.0
