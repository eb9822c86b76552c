"""Each detector turns a tick's inputs and the filter's estimate into signals and health."""
