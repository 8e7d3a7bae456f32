"""An ONNX file as a standard MLflow model, which loads without wurl. Nothing is pickled."""

from pathlib import Path
from typing import Any

import mlflow.onnx
import onnx
from mlflow.models import ModelSignature
from mlflow.types import Schema, TensorSpec


def write_model(folder: Path, content: bytes) -> None:
    model = onnx.load_from_string(content)
    mlflow.onnx.save_model(
        model,
        str(folder),
        signature=ModelSignature(_schema(model.graph.input), _schema(model.graph.output)),
        pip_requirements=mlflow.onnx.get_default_pip_requirements(),  # inferring them starts another Python
        onnx_execution_providers=["CPUExecutionProvider"],
        save_as_external_data=False,
    )


def _schema(ports: Any) -> Schema:
    def spec(port: onnx.ValueInfoProto) -> TensorSpec:
        tensor = port.type.tensor_type
        shape = [axis.dim_value or -1 for axis in tensor.shape.dim]
        return TensorSpec(onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type), shape, port.name)

    return Schema(list(map(spec, ports)))
