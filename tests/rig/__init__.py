"""A phone made of real parts: Debian's adbd, toybox and mksh, and TensorFlow's benchmark_model."""
