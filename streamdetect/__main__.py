import sys

from streamdetect.cli import main

sys.exit(main())
