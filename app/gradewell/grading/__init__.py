"""The one grading path: plan, ask, ask again, run metrics, score, save and read back."""
