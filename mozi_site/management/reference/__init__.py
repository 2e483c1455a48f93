"""The manual's generated pages. To write them again: python -m mozi_site.management.reference"""
