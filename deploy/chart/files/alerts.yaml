# Alerts on the metrics of `gputally serve`, for Prometheus's rule_files.
#
# Each takes the maximum over servers, which all report the same ledger, and looks back 10 minutes,
# so that a restart does not begin the wait anew.
groups:
  - name: gputally
    rules:
      # Unknown activity is not idle, and neither is the last figure before the data stopped.
      - alert: GputallyIdleCards
        expr: |
          sum by (cluster, namespace, workload, team) (
            max by (cluster, namespace, workload, team, pod, model) (
              last_over_time(gputally_pod_cards{kind="held", pod!="(other)"}[10m])
              and last_over_time(gputally_pod_busy_ratio[10m]) < 0.01
            )
          )
          and on (cluster) time() - last_over_time(gputally_data_timestamp_seconds[10m]) < 1800
        for: 6h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.workload }} holds {{ $value | printf `%.3g` }} idle cards"
          description: They have been under 1% busy for six hours. The waste page says what can be given back.

      - alert: GputallyTrespass
        expr: |
          max by (cluster, namespace, pod, team) (
            last_over_time(gputally_pod_cards{kind="trespass"}[10m])
          )
          and on (cluster) time() - last_over_time(gputally_data_timestamp_seconds[10m]) < 1800
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} uses a card that it was not given"
          description: "`gputally audit` says how it got there."

      - alert: GputallyOverBudget
        expr: |
          max by (team) (
            last_over_time(gputally_team_month_cost[10m]) / last_over_time(gputally_team_budget[10m])
          ) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.team }} has spent {{ $value | humanizePercentage }} of this month's budget"
          description: The team's page lists what it holds.

      - alert: GputallyBudgetAtRisk
        expr: |
          max by (team) (
            last_over_time(gputally_team_month_projected_cost[10m]) / last_over_time(gputally_team_budget[10m])
            and last_over_time(gputally_team_month_cost[10m]) <= last_over_time(gputally_team_budget[10m])
          ) > 1
        for: 6h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.team }} is heading for {{ $value | humanizePercentage }} of this month's budget"
          description: The team's page lists what it holds.

      - alert: GputallyStaleData
        expr: time() - max by (cluster) (last_over_time(gputally_data_timestamp_seconds[10m])) > 1800
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The ledger's data for {{ $labels.cluster }} is {{ $value | humanizeDuration }} old"
          description: See the server's log. Hours that Prometheus forgets before they are collected are never billed.

      - alert: GputallyNoData
        expr: absent(gputally_data_timestamp_seconds)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: No gputally server reports any data
          description: It is down, it is not being scraped, or its ledger is empty.

      - alert: GputallyConfigIgnored
        expr: min(gputally_config_ok) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: An edit of gputally's configuration is being ignored
          description: The server's log names the fault. The old one is in force, and a restart will fail.
