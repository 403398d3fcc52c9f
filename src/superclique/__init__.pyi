from .errors import InputError as InputError
from .errors import LimitError as LimitError
from .errors import NotRegisteredError as NotRegisteredError
from .errors import OutputError as OutputError
from .errors import SupercliqueError as SupercliqueError

__version__: str
