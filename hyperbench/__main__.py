"""`python -m hyperbench`, which is also how `torchrun -m` starts it."""

from hyperbench.cli.main import main

main()
