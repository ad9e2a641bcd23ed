"""From the command line and YAML files to one config for each stage."""
