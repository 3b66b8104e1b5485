from .decomposition import Decomposition as Decomposition
from .decomposition import decompose_te as decompose_te
from .intrinsic import Modes as Modes
from .intrinsic import intrinsic_information as intrinsic_information
from .intrinsic import modes as modes
from .transfer import te_matrix as te_matrix
from .transfer import transfer_entropy as transfer_entropy
