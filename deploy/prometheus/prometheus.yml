rule_files:
  - alerts.yml

scrape_configs:
  - job_name: frescor
    scrape_interval: 15s
    authorization:
      # A file beside this one, holding the servers' ADMIN_TOKEN.
      credentials_file: admin-token
    static_configs:
      # Each replica, not their load balancer.
      - targets: ['127.0.0.1:4000']
