"""Why a trace is slow, and what to change. `checks/` has a class for each finding, and `diagnosis.py` runs them."""
