"""For nbval: a lesson's output must not depend on what has been compiled before."""

import os

os.environ["WORKBENCH_QUIET"] = "1"
