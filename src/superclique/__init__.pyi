from .errors import InputError as InputError
from .errors import LimitError as LimitError
from .errors import NotRegisteredError as NotRegisteredError
from .errors import OutputError as OutputError
from .errors import SupercliqueError as SupercliqueError

__version__: str
from .experiments.simulate import simulate_fields as simulate_fields
from .experiments.simulate import simulate_lines as simulate_lines
from .experiments.simulate import simulate_points as simulate_points
from .experiments.simulate import simulate_radar as simulate_radar
from .io.cluster import cluster_executor as cluster_executor
from .maps.apply import apply_transform as apply_transform
from .maps.extract import extract_lines as extract_lines
from .maps.match import match as match
from .maps.result import MatchResult as MatchResult
from .maps.transform import Transform as Transform
from .points.match import match_points as match_points
from .points.result import PointMatch as PointMatch
