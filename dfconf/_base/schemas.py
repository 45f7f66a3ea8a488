"""The saved parts that several families share."""

from dataclasses import asdict

from dfconf import kernels
from dfconf._formula import Design
from dfconf._formula.absorbed import Absorbed
from dfconf._formula.encoder import Encoder
from dfconf._inference.panel import EffectsSummary
from dfconf._inference.sps import CrossProducts
from dfconf._inference.sps.joint import LeastSquaresFit
from dfconf._inference.sps.sums import PerturbedSums
from dfconf._numerics.covariances import Covariances
from dfconf._storage import Part, optional, record
from dfconf.ranks import RankSettings

DESIGN = record(
    Design,
    "endog exog response names terms index positions dropped extras classes frame labelled",
    encoder=optional(Encoder.to_state, lambda saved, c: Encoder.from_state(saved, c.namespace)),
)
ABSORBED = Part(asdict, lambda saved, context: Absorbed(**saved))
SETTINGS = record(lambda m, q, seed: RankSettings.of(None, m, q, seed, None), "m q seed")
KERNEL = optional(kernels.to_state, lambda saved, c: kernels.from_state(saved, c.namespace))
SUMS = record(PerturbedSums, "products root estimate condition magnitude symmetric")
CLASSICAL = record(Covariances, "df_resid scale hc3 pinned cluster")
LEAST_SQUARES = record(LeastSquaresFit, "names n", penalized=SUMS, plain=SUMS, classical=CLASSICAL)
PRODUCTS = record(CrossProducts, "by_unit slots transform d sparse salt")
EFFECTS_SUMMARY = record(EffectsSummary, "levels columns total_square")
