"""The file format of saved results, described in docs/saving.md."""

from dfconf._storage.archive import read, write
from dfconf._storage.schema import PLAIN, THE_DESIGN, Context, Part, optional, own_code, record
