"""Any .tflite in, a latency record out."""
