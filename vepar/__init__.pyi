from .ablation.running import ablate as ablate
from .config import Config as Config
from .config import load_config as load_config
from .metrics import Scores as Scores
from .trained import Model as Model
from .trained import load as load
from .training import train as train
