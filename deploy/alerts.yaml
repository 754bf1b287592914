# Example Prometheus alerts. They expect the scrape job to be named mcpgate.
groups:
  - name: mcpgate
    rules:
      - alert: McpgateUnreachable
        expr: up{job="mcpgate"} == 0
        for: 2m
        annotations:
          summary: "{{ $labels.instance }} does not answer, or cannot read its ledger."
      - alert: McpgateUpstreamDown
        expr: mcpgate_upstream_up == 0
        for: 5m
        annotations:
          summary: "{{ $labels.mcpgate_upstream }} is down; `mcpgate status` says why."
      - alert: McpgateToolsWithheld
        expr: mcpgate_tools_withheld > 0
        for: 15m
        annotations:
          summary: "{{ $labels.mcpgate_upstream }} has tools that are not approved; see `mcpgate diff`."
      - alert: McpgateManyRejections
        expr: sum(rate(mcpgate_calls_total{mcpgate_outcome="rejected"}[15m])) / sum(rate(mcpgate_calls_total[15m])) > 0.2
        for: 15m
        annotations:
          summary: Over a fifth of the calls are rejected; see `mcpgate suggest`.
      - alert: McpgateRecordsLost
        expr: increase(mcpgate_ledger_lost_records_total[10m]) > 0
        annotations:
          summary: "{{ $labels.instance }} could not write some calls to the ledger."
