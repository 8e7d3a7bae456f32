"""MLflow's own server, for its owner alone: `python -m wurl.pipeline.services.mlflow_server PORT`."""

import os
import sys
from pathlib import Path

from mlflow.server import constants

from wurl.pipeline.services.access import serve

if __name__ == "__main__":
    # These are what `mlflow server` passes to its app by default.
    os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = os.environ["MLFLOW_TRACKING_URI"]
    os.environ[constants.REGISTRY_STORE_URI_ENV_VAR] = os.environ["MLFLOW_REGISTRY_URI"]
    os.environ[constants.SERVE_ARTIFACTS_ENV_VAR] = "true"
    os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = "mlflow-artifacts:/"
    os.environ[constants.ARTIFACTS_DESTINATION_ENV_VAR] = Path("mlartifacts").absolute().as_uri()
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    from mlflow.server.fastapi_app import app

    serve(app, int(sys.argv[1]))
