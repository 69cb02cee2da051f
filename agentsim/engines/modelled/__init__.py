"""These engines are cost models on modelled devices."""
