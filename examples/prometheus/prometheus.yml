# Merge the job for your exporter into your own prometheus.yml.
global:
  scrape_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: sql_exporter
    static_configs:
      - targets: ['localhost:9237']

  - job_name: postgres_exporter
    static_configs:
      - targets: ['localhost:9187']
    # This gives the metrics the names that the rules and the dashboard use.
    metric_relabel_configs:
      - source_labels: [__name__]
        regex: (sql_bulk_io_.+)_value
        target_label: __name__
