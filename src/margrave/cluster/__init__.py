"""Training and prediction on Dask. Only this package imports Dask, and nothing imports it until it is needed."""

from margrave.errors import InputError
from margrave.runtime.extras import can_import

if not can_import("dask", "distributed", "tblib"):
    raise InputError("a cluster needs Dask; install margrave with its extra [cluster]")
