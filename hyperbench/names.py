"""The fixed vocabulary of the benchmark."""

TASKS = ("disambiguation", "clustering")
SPLITS = ("train", "valid", "test")
HEADS = ("cosine", "probe")
NUM_FOLDS = 5
