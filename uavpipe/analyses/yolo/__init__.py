"""YOLO models: loading them, running them, and decoding their outputs."""
