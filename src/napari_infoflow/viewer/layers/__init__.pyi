from .result import add_to_viewer as add_to_viewer
from .result import data_of as data_of
