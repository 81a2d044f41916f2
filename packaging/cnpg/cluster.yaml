# A cluster with the image that packaging/cnpg/Dockerfile builds.  It needs CloudNativePG 1.27 or
# later, and Kubernetes with image volumes.
#
# In a cluster that is already running, add "extensions" first, and "shared_preload_libraries" only
# when every pod has restarted: a server does not start if a preloaded library is missing.
---
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata:
  name: bulk-io
spec:
  instances: 3
  # CloudNativePG's own catalog, which must be installed.  "imageName" can take its place.
  imageCatalogRef:
    apiGroup: postgresql.cnpg.io
    kind: ClusterImageCatalog
    name: postgresql-minimal-trixie
    major: 18
  storage:
    size: 10Gi
  postgresql:
    extensions:
      - name: bulk-io-elevator
        image:
          # Where you have pushed the image.
          reference: registry.example/bulk-io-elevator:18-trixie
    shared_preload_libraries:
      - bulk_io_elevator
---
apiVersion: postgresql.cnpg.io/v1
kind: Database
metadata:
  name: bulk-io-app
spec:
  cluster:
    name: bulk-io
  name: app
  owner: app
  extensions:
    - name: bulk_io_elevator
