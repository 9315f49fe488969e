from core.calibration.conftest import certified, long_rows, rows, stopping

__all__ = ["certified", "long_rows", "rows", "stopping"]
