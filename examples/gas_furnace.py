"""From order selection to a Bode band, on the gas furnace of Box and Jenkins (Series J)."""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import dfconf as dc

data = pd.read_csv(Path(__file__).with_name("gas_furnace.csv"), index_col="seconds")
orders = dc.select_orders("co2 ~ gas", data)
res = dc.arx("co2 ~ gas", orders.held_out, **orders.best).fit(rng=0)
print(orders.summary(), res.summary(), res.is_stable(), res.dc_gain(), res.whiteness(), sep="\n")

layout = [["magnitude", "step"], ["phase", "poles"]]
figure, axes = plt.subplot_mosaic(layout, figsize=(12, 7), layout="constrained")
res.plot_bode(ax=[axes["magnitude"], axes["phase"]])
res.plot_step(ax=axes["step"])
res.plot_poles(ax=axes["poles"])
figure.savefig("gas_furnace.png", dpi=90)
