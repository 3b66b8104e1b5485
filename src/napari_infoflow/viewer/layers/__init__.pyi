from .opening import data_of as data_of
from .result import add_to_viewer as add_to_viewer
from .samples import sample_path as sample_path
