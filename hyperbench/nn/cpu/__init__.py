"""The fused CPU kernels. `HYPERBENCH_KERNELS=0` puts plain torch in their place."""
