metrics:
  readability:
    source_file: readability.py
    class_name: Readability
    long_word: 8
    max: {longest_sentence: 10}
    calculator: {class_name: Percentile, share: 0.75}
