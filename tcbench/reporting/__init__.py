"""An output folder in, one self-contained page and its tables out. Needs no TensorFlow."""
