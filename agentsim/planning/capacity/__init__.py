"""The most calls that meet the SLO, and the fleet that a demand needs. Begin with search.py."""
