"""The task record, the rules, and the kernels that play them."""
