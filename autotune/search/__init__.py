"""The Optuna study, its sampler and its pruner. Knows nothing of OpenCL."""
