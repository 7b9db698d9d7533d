"""The file formats, one to a module."""

from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from typing import cast

import attrs

from reductions.core import Examples, FileFormat, Source, TableBlock
from reductions.registry import hookimpl

__all__ = ["register_formats"]

_JSON = ".jsonl", ".ndjson", ".json"
_ANY_JSON = r'(\s*(#|//).*)*+\s*(\[\s*)?\{\s*"'  # Perhaps comments, and then an object.
_VW_JSON = r'(?:.*+\n)*?[ \t]*+\{.*"(?:_multi|_slots|_label|_labelIndex|_label_(?i:cost|ca))"\s*:'


@attrs.frozen
class _Deferred(FileFormat):
    """A format whose module, and Arrow with it, is imported only to read a file."""

    module: str
    suffixes: tuple[str, ...]
    signature: str | None = None
    unit: str = "line"
    candidates: bool = False

    def read(self, source: Source) -> Iterator[TableBlock] | Iterator[Examples]:
        source = attrs.evolve(source, candidates=True) if self.candidates else source
        # After training on sparse features, JSON is VW's even if it has no label to show that.
        is_vw = self.module == "json_lines" and source.candidates is not None
        module = import_module(f"{__name__}.{'vw_json' if is_vw else self.module}")
        return cast(FileFormat, module).read(source)

    def shares(self, source: Source) -> Sequence[int] | None:
        module = import_module(f"{__name__}.{self.module}")
        return module.shares(source) if hasattr(module, "shares") else None


@hookimpl
def register_formats() -> Mapping[str, FileFormat]:
    return {
        "csv": _Deferred("delimited", (".csv",)),
        "tsv": _Deferred("delimited", (".tsv", ".tab")),
        "parquet": _Deferred("parquet", (".parquet", ".pq"), "PAR1", unit="row"),
        "xlsx": _Deferred(
            "excel", (".xlsx", ".xlsm", ".xls", ".ods"), r"PK\x03\x04|\x11.?\x1a", unit="row"
        ),
        "jsonl": _Deferred("json_lines", _JSON, rf"(?!{_VW_JSON}){_ANY_JSON}"),
        "dsjson": _Deferred("vw_json", (".dsjson", *_JSON), _VW_JSON),
        "svmlight": _Deferred(
            "svmlight",
            (".svm", ".svmlight", ".libsvm"),
            r"(\s*#.*\n)*+(\d+ \d+ \d+\s*\n)?"
            r"\s*+([-+.,\d]+[ \t]+)?(qid:\d+[ \t]+)?\d+:[-+.\deE]+\s(?!.*\|)",
        ),
        "vw": _Deferred(
            "vw",
            (".vw",),
            # A bar with a space beside it, or one that a tag after a label touches.
            r"\s*+([^|\n]*[ \t]\||\||[^|\n]*\|[ \t]|(([-+.,\d]+|\S+:[-+.\d]+) )+[^|\s]+\|)",
        ),
        "ldf": _Deferred("vw", (".ldf", ".adf"), candidates=True),
    }
