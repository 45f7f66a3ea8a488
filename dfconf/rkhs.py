"""The kernel methods under their first import path."""

from dfconf.binary import LSSVC, LSSVCResults, ls_svc  # noqa: F401
from dfconf.kernel import *  # noqa: F403
