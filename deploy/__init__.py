"""A trained model in, .tflite files and their measurements out."""
