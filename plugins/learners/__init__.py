"""Base learners: the oracles at the end of a chain.

The public names are listed in ``__init__.pyi``. Each is imported when first used.
"""

import lazy_loader

from reductions.plugins.learners.by_name import register_learners, register_portfolio  # noqa: F401

# The lazy ``__dir__`` is left out: pluggy reads every name in it, which would import every learner.
__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)
