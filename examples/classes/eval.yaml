# Run it in this folder, so that gradewell.yaml is found.
data: ../functions/shop.csv
output: shop.graded.csv
metrics: [readability]
