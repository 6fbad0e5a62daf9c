"""What a model's outputs mean on real data: class scores, detections, a stream over time, and accuracy."""
