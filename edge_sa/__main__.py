import sys

from edge_sa.cli import main

sys.exit(main())
