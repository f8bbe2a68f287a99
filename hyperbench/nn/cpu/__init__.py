"""The fused CPU kernels. `HYPERBENCH_KERNELS=0` puts plain torch and NumPy in their place."""
