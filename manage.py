#!/usr/bin/env python
from mozi_site.cli import main

if __name__ == "__main__":
    main()
