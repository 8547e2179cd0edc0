# One answer in capitals.csv is wrong, so the second gate fails and the run exits 1.
data: capitals.csv
output: results/capitals.csv
junit: results/junit.xml
rubric: factual_accuracy
max_cost_usd: 1
metrics:
  - {name: exact_match, normalize: true}
  - {name: length, unit: words, max: 50}
gates:
  mean.judge: {min: 3.5}
  metrics.exact_match.mean: {min: 1.0}
  metrics.length.pass_rate: {min: 1.0}
