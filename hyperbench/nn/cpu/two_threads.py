"""Two independent passes at once, forward and backward, each on half of the cores.

On a small partition a fifth of a step is Python, during which all cores but one would wait.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor

from hyperbench.nn.cpu.compiler import launches_from_any_thread

_helper: ContextVar[ThreadPoolExecutor | None] = ContextVar("helper", default=None)


@contextmanager
def sharing_cores() -> Iterator[None]:
    """Hand half of torch's threads to a helper for `abreast`. Idle OpenMP threads spin, so they must go."""
    threads = torch.get_num_threads()
    if threads % 2 or not launches_from_any_thread():
        yield
        return
    torch.set_num_threads(threads // 2)
    with ThreadPoolExecutor(1) as helper:
        token = _helper.set(helper)
        try:
            yield
        finally:
            _helper.reset(token)
            torch.set_num_threads(threads)


def abreast(
    function: Callable[[Any], Tensor], a: Any, b: Any, parameters: Sequence[Tensor]
) -> tuple[Tensor, Tensor]:
    """`function(a), function(b)`. Within `sharing_cores` it must draw nothing, and use all `parameters`."""
    if helper := _helper.get():
        return _Abreast.apply(helper, torch.enable_grad()(function), a, b, *parameters)
    return function(a), function(b)


class _Abreast(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, helper: ThreadPoolExecutor, function: Any, a: Any, b: Any, *parameters: Tensor
    ) -> tuple[Tensor, ...]:
        second = helper.submit(function, b)
        ctx.helper, ctx.parameters, ctx.outputs = helper, parameters, (function(a), second.result())
        return tuple(output.detach() for output in ctx.outputs)

    @staticmethod
    def backward(ctx: Any, of_a: Tensor, of_b: Tensor) -> tuple[Tensor | None, ...]:
        a, b = ctx.outputs
        differentiate = partial(torch.autograd.grad, inputs=ctx.parameters)
        second = ctx.helper.submit(differentiate, b, grad_outputs=of_b)
        del ctx.outputs
        return None, None, None, None, *map(torch.add, differentiate(a, grad_outputs=of_a), second.result())
