"""An optimiser left on a service: drift, safety, and very long histories."""
