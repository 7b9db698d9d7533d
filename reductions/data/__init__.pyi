from . import limits
from .candidates import Candidates
from .cells import from_numpy, strings, to_numpy
from .column_outcomes import ColumnOutcomes
from .dataset import Dataset
from .encoder import Encoded, Encoder
from .features import beside
from .header import column_names, find_header
from .labels import Matrix
from .messages import Origin, line_error, listed, quoted
from .numerals import PLAIN
from .outcomes import Outcomes, Targets
from .reading import FileOptions, read, read_chunks
from .schema import Schema
from .text import filled_blocks, in_threads, line_blocks
from .tokens import Tokens, canonical, parsed_blocks, tokenize

__all__ = [
    "PLAIN",
    "Candidates",
    "ColumnOutcomes",
    "Dataset",
    "Encoded",
    "Encoder",
    "FileOptions",
    "Matrix",
    "Origin",
    "Outcomes",
    "Schema",
    "Targets",
    "Tokens",
    "beside",
    "canonical",
    "column_names",
    "filled_blocks",
    "find_header",
    "from_numpy",
    "in_threads",
    "limits",
    "line_blocks",
    "line_error",
    "listed",
    "parsed_blocks",
    "quoted",
    "read",
    "read_chunks",
    "strings",
    "to_numpy",
    "tokenize",
]
