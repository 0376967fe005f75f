site_name: botorch_gittins
theme:
  name: material
  font: false
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
markdown_extensions:
  - pymdownx.superfences
  - tables
nav:
  - index.md
  - ax.md
  - botorch.md
  - model.md
  - horizon.md
  - costs.md
  - ab-tests.md
  - bandits.md
  - mathematics.md
  - benchmarks.md
  - bandit-benchmarks.md
  - thesis.md
  - api.md
  - contributing.md
