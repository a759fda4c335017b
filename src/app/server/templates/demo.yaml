# For the simulated fleet that `serve --demo` shows. Prices, budgets and models are made up.
currency: USD

prices:
  - {model: H100, node_labels: {cloud.google.com/gke-spot: "true"}, per_gpu_hour: 2.10}
  - {model: H100, per_gpu_hour: 5.50}
  - {model: A100, per_gpu_hour: 2.75}
  - {model: L4, per_gpu_hour: 0.80}
  - {model: T4, per_gpu_hour: 0.35}

teams:
  - {namespace: notebooks, name_from: {pod_label: team}}
  - {name_from: {namespace_label: team}}
  - {namespace: [assistant, research, search, support], name_from: namespace}

budgets:
  assistant: 20000
  research: 18000
  search: 5000
  vision: 6000

models:
  - {workload: assistant/chat*, base: llama-70b, weights: 70GB, capacity: 10}
  - {workload: search/query-rewriter, base: llama-70b, weights: 70GB, capacity: 10}
  - {workload: assistant/moderation, base: guard-1b, weights: 3GB, capacity: 25}

# For a million tokens.
token_prices:
  large-model: {input: 3.00, cache_read: 0.30, output: 15.00}
  small-model: {input: 0.80, cache_read: 0.08, output: 4.00}
  own-model-8b: {served_by: assistant/moderation}
