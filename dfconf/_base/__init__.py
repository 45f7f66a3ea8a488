"""What every model and its results share: fitting, asking, saving and comparing."""
