"""The number of this release. The first change after a release raises it."""

VERSION = "0.4.0"
