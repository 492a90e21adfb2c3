"""The same models and workloads in PyTorch, Lightning and Composer."""
