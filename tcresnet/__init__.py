"""Audio in, trained Keras models out."""
