from .spreading import traces as traces
from .spreading import waves as waves
