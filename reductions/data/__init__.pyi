from . import limits
from .candidates import Candidates
from .dataset import Dataset
from .encoder import Encoded, Encoder
from .header import column_names, find_header
from .joining import beside
from .messages import Origin, line_error, listed, quoted
from .numerals import PLAIN
from .reading import FileOptions, read, read_chunks
from .schema import Schema
from .targets import Classes, Costs, Feedback, LabelSets, Targets
from .text import filled_blocks, in_threads, line_blocks
from .tokens import Tokens, canonical, parsed_blocks, tokenize

__all__ = [
    "PLAIN",
    "Candidates",
    "Classes",
    "Costs",
    "Dataset",
    "Encoded",
    "Encoder",
    "Feedback",
    "FileOptions",
    "LabelSets",
    "Origin",
    "Schema",
    "Targets",
    "Tokens",
    "beside",
    "canonical",
    "column_names",
    "filled_blocks",
    "find_header",
    "in_threads",
    "limits",
    "line_blocks",
    "line_error",
    "listed",
    "parsed_blocks",
    "quoted",
    "read",
    "read_chunks",
    "tokenize",
]
