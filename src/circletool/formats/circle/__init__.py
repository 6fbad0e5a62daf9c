"""circle and tflite, which differ in a few fields and share this code."""
