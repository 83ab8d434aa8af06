"""TensorRT 10 and 11 on one code path: an FP16 graph, its builder, a cache of built engines and a runtime."""
