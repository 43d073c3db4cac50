"""The profilers of JAX and TensorFlow."""
