"""Training and prediction on Dask. Only this package imports Dask, and nothing imports it until it is needed."""

from importlib.util import find_spec

from margrave.errors import InputError

if find_spec("distributed") is None:
    raise InputError("a cluster needs Dask; install margrave with its extra [cluster]")
