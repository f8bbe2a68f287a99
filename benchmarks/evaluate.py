"""Time the pair protocols beside a plain evaluator in torch and scikit-learn, on the same embeddings.

    python benchmarks/evaluate.py dblp
    python benchmarks/evaluate.py DATASET --no-baseline --dtype float16    # at scale

The embeddings are the dataset's features, projected at random to the chosen width. The plain evaluator scores
fold 0 of the paper protocol, from the same first weights, and computes no interval.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import torch
from sklearn.metrics import average_precision_score, roc_auc_score

import hyperbench
from hyperbench.evaluation.probe import BATCH_SIZE, initial_weights
from hyperbench.evaluation.saving import create_embeddings
from hyperbench.hypergraph import chunks
from hyperbench.names import HEADS, SPLITS, TASKS
from hyperbench.support.files import home


def write_embeddings(task, path, width, dtype):
    rng, features = np.random.default_rng(0), task.features
    embeddings = create_embeddings(path, (task.hypergraph.num_nodes, width), dtype)
    if features is not None:
        projection = rng.standard_normal((features.shape[1], width), np.float32) / features.shape[1] ** 0.5
    for rows in chunks(len(embeddings), 2**16):
        if features is None:
            embeddings[rows] = rng.standard_normal(embeddings[rows].shape, np.float32)
        else:
            embeddings[rows] = features[rows].astype(np.float32) @ projection
    embeddings.flush()


def plain(task, embeddings, head):
    """Test AP and AUROC."""
    vectors = embeddings.astype(np.float32)
    if task.name == "disambiguation":
        vectors = task.hypergraph.incidence().T @ vectors
    vectors, width = torch.from_numpy(vectors), vectors.shape[1]
    train, valid, test = (task.pairs(split, labels=True) for split in SPLITS)
    hidden, readout = torch.nn.Linear(width, width), torch.nn.Linear(width, 1)

    def score(pairs, rows=slice(None)):
        left, right = (vectors[torch.tensor(ids[rows])] for ids in (pairs.left, pairs.right))
        if head == "cosine":
            return torch.cosine_similarity(left, right)
        return readout(hidden(left).relu() * hidden(right).relu())[:, 0]

    if head == "probe":
        parameters, best = [*hidden.parameters(), *readout.parameters()], (-1, None)
        torch.nn.utils.vector_to_parameters(torch.from_numpy(initial_weights(width, 0)), parameters)
        optimizer = torch.optim.Adam(parameters, lr=0.001, weight_decay=1e-6)
        for epoch in range(1, 101):
            for rows in chunks(len(train), BATCH_SIZE):
                optimizer.zero_grad()
                torch.nn.BCEWithLogitsLoss()(
                    score(train, rows), torch.tensor(train.label[rows]).float()
                ).backward()
                optimizer.step()
            if epoch % 10 == 0:
                with torch.no_grad():
                    if (ap := average_precision_score(valid.label, score(valid))) > best[0]:
                        best = ap, torch.nn.utils.parameters_to_vector(parameters)
        torch.nn.utils.vector_to_parameters(best[1], parameters)
    with torch.no_grad():
        scores = score(test)
    return average_precision_score(test.label, scores), roc_auc_score(test.label, scores)


def command_line(*arguments):
    """The result, the seconds, and the peak bytes of memory that no file backs."""
    with tempfile.TemporaryFile() as output:
        start, peak = time.perf_counter(), 0
        command = [sys.executable, "-m", "hyperbench", "evaluate", *map(str, arguments), "--json"]
        process = psutil.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            memory = process.memory_info()
            peak = max(peak, memory.rss - getattr(memory, "shared", 0))
            time.sleep(0.02)
        seconds = time.perf_counter() - start
        if process.returncode:
            raise SystemExit(f"Failed: {' '.join(command)}")
        output.seek(0)
        return json.load(output), seconds, peak


def compare(options, task, path):
    print(f"{task.dataset} {task.name}, {len(task.pairs('test')):,} test pairs in fold 0")
    for head in options.heads:
        result, seconds, peak = command_line(
            options.dataset,
            path,
            "--task",
            task.name,
            "--head",
            head,
            *(f"--protocol={name}" for name in task.protocols),
        )
        print(f"  {head}, whole process, all folds: {seconds:.2f} s, {peak / 1e9:.2f} GB not backed by files")
        if options.no_baseline:
            continue
        embeddings = np.load(path)
        task.evaluate(embeddings, head=head, protocols=task.protocols)  # Imports are not timed.
        start = time.perf_counter()
        task.evaluate(embeddings, head=head, protocols=task.protocols)
        ours = (time.perf_counter() - start) / (len(task.protocols) * len(task.folds))
        start = time.perf_counter()
        ap, _ = plain(task, embeddings, head)
        theirs = time.perf_counter() - start
        print(
            f"  {head}, per fold: ours {ours:.3f} s (mean of both protocols), plain {theirs:.3f} s; "
            f"AP on fold 0: ours {result['protocols']['paper']['folds'][0]:.5f}, plain {ap:.5f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", nargs="?", default="dblp")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--heads", nargs="+", choices=HEADS, default=HEADS)
    parser.add_argument("--width", type=int, default=128)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--no-baseline", action="store_true")
    options = parser.parse_args()
    tasks = [hyperbench.load(options.dataset, task=name) for name in options.tasks]
    with tempfile.TemporaryDirectory(dir=home()) as folder:
        write_embeddings(tasks[0], Path(folder, "embeddings.npy"), options.width, options.dtype)
        for task in tasks:
            compare(options, task, Path(folder, "embeddings.npy"))
