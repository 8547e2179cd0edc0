data: shop.csv
metrics:
  - {name: shows_price, source_file: metrics.py}
  - {name: answer_length, source_file: metrics.py, min: 0.5}
