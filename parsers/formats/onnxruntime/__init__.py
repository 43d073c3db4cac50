"""ONNX Runtime's profiler."""
