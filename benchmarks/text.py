"""How fast `encode` is on a sample of acl's texts, beside sentence-transformers at its defaults.

OMP_NUM_THREADS=1 python benchmarks/text.py [COUNT]
"""

import sys
import time

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

import hyperbench
from hyperbench.nn.language_model import LanguageModel
from hyperbench.support.hardware import describe_hardware


def timed(encode, texts):
    started = time.perf_counter()
    vectors = torch.from_numpy(encode(texts))
    return vectors, len(texts) / (time.perf_counter() - started)


def main(count):
    text = hyperbench.load("acl", "clustering").text
    texts = text[np.random.default_rng(0).choice(len(text), count, replace=False)]
    model = LanguageModel.find("sentence-transformers/all-MiniLM-L6-v2")
    print(describe_hardware())
    exact, rate = timed(SentenceTransformer(str(model.folder), device="cpu").encode, texts)
    print(f"the library's defaults: {rate:.0f} texts a second")
    for max_tokens in (None, 128):
        vectors, rate = timed(model.encoder(torch.device("cpu"), max_tokens, texts[:8]), texts)
        cosines = torch.cosine_similarity(exact, vectors)
        print(f"max_tokens={max_tokens}: {rate:.0f} a second, mean cosine {cosines.mean():.4f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 400)
