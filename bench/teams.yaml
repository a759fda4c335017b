prices:
  H100: 4.00
teams:
  - name_from: {pod_label: team}
