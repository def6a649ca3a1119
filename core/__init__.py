"""Registra's engine. Nothing here imports Qt."""

import os
import sys

if sys.platform == "darwin":
    # torch and xgboost each load their own libomp there, and crash once both start threads.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
