# For the Prometheus Operator.  Put your cluster's name in place of cluster-example, or, if the
# cluster has a PodMonitor already, add the metricRelabelings to that one.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: cluster-example
spec:
  selector:
    matchLabels:
      cnpg.io/cluster: cluster-example
  podMetricsEndpoints:
    - port: metrics
      # This gives the metrics the names that the rules and the dashboard use.
      metricRelabelings:
        - sourceLabels: [__name__]
          regex: cnpg_(sql_bulk_io_.+?)(?:_value)?
          targetLabel: __name__
