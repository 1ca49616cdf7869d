# The store's file system must support flock and atomic renames, as NFS 4 and CephFS do. A bucket does not.
# Pods set fsGroup only OnRootMismatch, or each start would open the store's private files to the group.
# Where the volume ignores fsGroup, see ../nfs.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: prognograph-store
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 5Gi
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: prognograph-cohorts
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 20Gi
