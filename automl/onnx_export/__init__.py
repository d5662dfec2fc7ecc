"""Writes a classifier or a regressor as one ONNX file. Start reading at `writing.write_onnx`.

The model's own code is run on a `Traced` row, which records it in a `Graph`. Only the learners of
other libraries, and the functions that the runtime marks as primitive, are translated by hand.
"""
