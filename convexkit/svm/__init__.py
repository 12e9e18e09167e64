"""Support vector machines: scikit-learn's five estimators, and the geometry of a solution."""

import lazy_loader

# The exports are listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
