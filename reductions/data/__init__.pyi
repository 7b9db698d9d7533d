from . import limits
from .candidates import Candidates
from .cells import from_numpy, strings, to_numpy
from .column_outcomes import ColumnOutcomes
from .dataset import Dataset
from .encoder import Encoded, Encoder
from .events import EventLabels
from .features import beside
from .labels import FORMULA, Matrix
from .messages import Origin, line_error, listed, quoted
from .numerals import PLAIN
from .outcomes import Outcomes, Targets
from .reading import FileOptions, read, read_chunks
from .schema import Schema
from .text import Tokens, find_header, in_threads, line_arrays, line_blocks, tokenize

__all__ = [
    "FORMULA",
    "PLAIN",
    "Candidates",
    "ColumnOutcomes",
    "Dataset",
    "Encoded",
    "Encoder",
    "EventLabels",
    "FileOptions",
    "Matrix",
    "Origin",
    "Outcomes",
    "Schema",
    "Targets",
    "Tokens",
    "beside",
    "find_header",
    "from_numpy",
    "in_threads",
    "limits",
    "line_arrays",
    "line_blocks",
    "line_error",
    "listed",
    "quoted",
    "read",
    "read_chunks",
    "strings",
    "to_numpy",
    "tokenize",
]
