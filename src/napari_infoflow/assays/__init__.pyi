from .fronts import Front as Front
from .fronts import front as front
from .spreading import traces as traces
from .spreading import waves as waves
