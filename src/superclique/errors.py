"""The exceptions. Each message names the cause and, where there is one, the remedy."""


class SupercliqueError(Exception):
    """The base of every error that superclique raises on purpose."""


class InputError(SupercliqueError, ValueError):
    """An input or an option cannot be used as it is."""


class UnreadableError(InputError, OSError):
    """A file is missing, or is not of a format that can be read."""


class EmptyInputError(InputError):
    """A map without lines, or an image without valid pixels."""


class CRSError(InputError):
    """A coordinate reference system is missing, or does not fit the coordinates."""


class NoOverlapError(InputError):
    """The inputs lie further apart than `max_shift`, or share too little ground."""


class LimitError(InputError):
    """An input is past one of the stated limits."""


class OutputError(SupercliqueError, OSError):
    """Results cannot be written, or would replace something."""


class NotRegisteredError(SupercliqueError):
    """A transform was asked of a match whose verdict is not "registered"."""


class ClusterError(SupercliqueError, ConnectionError):
    """A cluster's scheduler cannot be reached, or its workers cannot do the work."""
