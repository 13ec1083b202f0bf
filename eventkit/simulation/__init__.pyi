from .settings import PixelSettings as PixelSettings
from .settings import pixel_settings as pixel_settings
from .simulator import Simulator as Simulator
from .simulator import simulate as simulate
from .simulator import simulate_counts as simulate_counts
