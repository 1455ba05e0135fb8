"""`python -m lepsbai_fast` is the `lepsbai` command."""

import sys

from ._cli import main

sys.exit(main())
