"""The fixed vocabulary of the benchmark."""

TASKS = ("disambiguation", "clustering")
PROTOCOLS = ("paper", "hard")
SPLITS = ("train", "valid", "test")
HEADS = ("cosine", "probe")
NUM_FOLDS = 5
