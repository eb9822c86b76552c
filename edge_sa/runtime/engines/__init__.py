"""Moving networks to TensorRT engines while the loop runs, and back if one fails."""
