from .errors import InputError as InputError
from .errors import LimitError as LimitError
from .errors import NotRegisteredError as NotRegisteredError
from .errors import OutputError as OutputError
from .errors import SupercliqueError as SupercliqueError

__version__: str
from .catalogue.catalogue import Catalogue as Catalogue
from .catalogue.posterior import Classification as Classification
from .experiments.simulate import simulate_fields as simulate_fields
from .experiments.simulate import simulate_lines as simulate_lines
from .experiments.simulate import simulate_points as simulate_points
from .experiments.simulate import simulate_radar as simulate_radar
from .io.chips import find_chips as find_chips
from .io.chips import read_chip as read_chip
from .io.cluster import cluster_executor as cluster_executor
from .maps.apply import apply_transform as apply_transform
from .maps.extract import extract_lines as extract_lines
from .maps.match import match as match
from .maps.result import MatchResult as MatchResult
from .maps.transform import Transform as Transform
from .points.match import match_points as match_points
from .points.result import PointMatch as PointMatch
from .radar.peaks import scattering_peaks as scattering_peaks
from .report.results import write_results as write_results
from .report.batch import match_batch as match_batch
