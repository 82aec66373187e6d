"""Exports of a model for other tools (spikingjelly, ONNX, NIR and Speck), and their verification."""
