"""The rank test that every exact region rests on.

A statistic maps a candidate to m numbers, of which number 0 comes from the observed data. If they
are exchangeable at the true parameter, the rank of number 0 is uniform there.
"""

from dfconf.ranks.draws import Draws, unpack_signs
from dfconf.ranks.groups import Group, OwnGroup, Permutations, Signs, group_of
from dfconf.ranks.level import Level
from dfconf.ranks.ranktest import FusedStatistic, RankTest, Statistic
from dfconf.ranks.settings import RankSettings

__all__ = [
    "Draws",
    "FusedStatistic",
    "Group",
    "Level",
    "OwnGroup",
    "Permutations",
    "RankSettings",
    "RankTest",
    "Signs",
    "Statistic",
    "group_of",
    "unpack_signs",
]
