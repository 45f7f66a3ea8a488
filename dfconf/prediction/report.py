"""What the summaries of conformal prediction share."""

_GROUPS_SHOWN = 20
TUNING_NOTE = (
    "Choosing the formula or tuning the model on these same responses voids the guarantee. Use "
    "calibrate on fresh rows afterwards."
)


def first_rows(rows: list[list[object]]) -> list[list[object]]:
    if (hidden := len(rows) - _GROUPS_SHOWN) <= 0:
        return rows
    return [*rows[:_GROUPS_SHOWN], [f"and {hidden:,} more", *[""] * (len(rows[0]) - 1)]]
