# For `promtool test rules`. The series are made up, with a sample each five minutes.
rule_files: [../deploy/chart/files/alerts.yaml]
evaluation_interval: 5m

tests:
  - name: idle cards are summed by workload, once over two servers, and through a restart
    interval: 5m
    input_series:
      - {series: 'gputally_data_timestamp_seconds{cluster="c"}', values: 0+300x80}
      - series: gputally_pod_cards{instance="1",cluster="c",namespace="n",workload="w",team="t",pod="a",kind="held"}
        values: 2x30 stale 2x48
      - series: gputally_pod_busy_ratio{instance="1",cluster="c",namespace="n",workload="w",team="t",pod="a",kind="held"}
        values: 0x30 stale 0x48
      - series: gputally_pod_cards{instance="1",cluster="c",namespace="n",workload="w",team="t",pod="b",kind="held"}
        values: _x31 _ 0.5x48
      - series: gputally_pod_busy_ratio{instance="1",cluster="c",namespace="n",workload="w",team="t",pod="b",kind="held"}
        values: _x31 _ 0.005x48
      - series: gputally_pod_cards{instance="2",cluster="c",namespace="n",workload="w",team="t",pod="b",kind="held"}
        values: _x31 _ 0.5x48
      - series: gputally_pod_busy_ratio{instance="2",cluster="c",namespace="n",workload="w",team="t",pod="b",kind="held"}
        values: _x31 _ 0.005x48
    alert_rule_test:
      - {eval_time: 5h55m, alertname: GputallyIdleCards}
      - eval_time: 6h
        alertname: GputallyIdleCards
        exp_alerts:
          - exp_labels: {severity: info, cluster: c, namespace: "n", workload: w, team: t}
            exp_annotations:
              summary: n/w holds 2.5 idle cards
              description: They have been under 1% busy for six hours. The waste page says what can be given back.

  - name: busy, unknown, folded and out-of-date pods are not idle
    interval: 5m
    input_series:
      - {series: 'gputally_data_timestamp_seconds{cluster="c"}', values: 0+300x80}
      - {series: 'gputally_pod_cards{cluster="c",pod="busy",kind="held"}', values: 1x80}
      - {series: 'gputally_pod_busy_ratio{cluster="c",pod="busy",kind="held"}', values: 0.02x80}
      - {series: 'gputally_pod_cards{cluster="c",pod="unknown",kind="held"}', values: 1x80}
      - {series: 'gputally_pod_cards{cluster="c",pod="(other)",kind="held"}', values: 1x80}
      - {series: 'gputally_pod_busy_ratio{cluster="c",pod="(other)",kind="held"}', values: 0x80}
      - {series: 'gputally_data_timestamp_seconds{cluster="stopped"}', values: 0x80}
      - {series: 'gputally_pod_cards{cluster="stopped",pod="a",kind="held"}', values: 1x80}
      - {series: 'gputally_pod_busy_ratio{cluster="stopped",pod="a",kind="held"}', values: 0x80}
    alert_rule_test:
      - {eval_time: 6h30m, alertname: GputallyIdleCards}

  - name: a trespasser is named, until it leaves or the data stops
    interval: 5m
    input_series:
      - {series: 'gputally_data_timestamp_seconds{cluster="c"}', values: 0+300x12 3600x12}
      - {series: 'gputally_pod_cards{cluster="c",namespace="lab",pod="a",team="t",kind="trespass"}', values: 0.1x24}
      - {series: 'gputally_pod_cards{cluster="c",namespace="lab",pod="brief",kind="trespass"}', values: 0.1 stale}
      - {series: 'gputally_pod_cards{cluster="c",namespace="lab",pod="b",kind="held"}', values: 1x24}
    alert_rule_test:
      - {eval_time: 10m, alertname: GputallyTrespass}
      - eval_time: 15m
        alertname: GputallyTrespass
        exp_alerts:
          - exp_labels: {severity: warning, cluster: c, namespace: lab, pod: a, team: t}
            exp_annotations:
              summary: lab/a uses a card that it was not given
              description: "`gputally audit` says how it got there."
      - {eval_time: 2h, alertname: GputallyTrespass}

  - name: a team is over its budget or heading there, and never both
    interval: 5m
    input_series:
      - {series: 'gputally_team_budget{team="over"}', values: 100x80}
      - {series: 'gputally_team_month_cost{team="over"}', values: 120x80}
      - {series: 'gputally_team_month_projected_cost{team="over"}', values: 300x80}
      - {series: 'gputally_team_budget{team="heading"}', values: 100x80}
      - {series: 'gputally_team_month_cost{team="heading"}', values: 100x80}
      - {series: 'gputally_team_month_projected_cost{team="heading"}', values: 150x80}
      - {series: 'gputally_team_budget{team="within"}', values: 100x80}
      - {series: 'gputally_team_month_cost{team="within"}', values: 10x80}
      - {series: 'gputally_team_month_projected_cost{team="within"}', values: 99x80}
    alert_rule_test:
      - eval_time: 6h
        alertname: GputallyOverBudget
        exp_alerts:
          - exp_labels: {severity: warning, team: over}
            exp_annotations:
              summary: over has spent 120% of this month's budget
              description: The team's page lists what it holds.
      - eval_time: 6h
        alertname: GputallyBudgetAtRisk
        exp_alerts:
          - exp_labels: {severity: info, team: heading}
            exp_annotations:
              summary: heading is heading for 150% of this month's budget
              description: The team's page lists what it holds.

  - name: one cluster's data stops
    interval: 5m
    input_series:
      - {series: 'gputally_data_timestamp_seconds{cluster="fresh"}', values: 0+300x24}
      - {series: 'gputally_data_timestamp_seconds{cluster="stopped"}', values: 0x24}
    alert_rule_test:
      - {eval_time: 40m, alertname: GputallyStaleData}
      - eval_time: 1h
        alertname: GputallyStaleData
        exp_alerts:
          - exp_labels: {severity: warning, cluster: stopped}
            exp_annotations:
              summary: The ledger's data for stopped is 1h 0m 0s old
              description: See the server's log. Hours that Prometheus forgets before they are collected are never billed.
      - {eval_time: 1h, alertname: GputallyNoData}

  - name: the server goes away
    interval: 5m
    input_series:
      - {series: 'gputally_data_timestamp_seconds{cluster="c"}', values: 0 300 stale}
    alert_rule_test:
      - {eval_time: 35m, alertname: GputallyNoData}
      - eval_time: 40m
        alertname: GputallyNoData
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No gputally server reports any data
              description: It is down, it is not being scraped, or its ledger is empty.

  - name: one server of two ignores a bad edit, which is then corrected
    interval: 5m
    input_series:
      - {series: 'gputally_config_ok{instance="1"}', values: 1x6}
      - {series: 'gputally_config_ok{instance="2"}', values: 1 0 0 0 1 1}
    alert_rule_test:
      - eval_time: 15m
        alertname: GputallyConfigIgnored
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: An edit of gputally's configuration is being ignored
              description: The server's log names the fault. The old one is in force, and a restart will fail.
      - {eval_time: 20m, alertname: GputallyConfigIgnored}
