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
  - tutorial.md
  - choosing.md
  - More tutorials: [live.md, laboratory.md, ab-tests.md]
  - How to: [ax.md, safety.md, optuna.md, botorch.md, costs.md, bandits.md]
  - troubleshooting.md
  - extending.md
  - Reference: [api.md, model.md, bandit-model.md, mathematics.md, contributing.md]
  - Benchmarks: [benchmarks.md, bandit-benchmarks.md, thesis.md]
