import sys

from bayesmod.cli.main import entry_point

sys.exit(entry_point())
