"""The CycloneDX and SPDX inventories of a closure."""
