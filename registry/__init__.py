"""ONNX graphs, their runtime and the MLflow store."""
